// A list of examples under the form #filters, whose values are kept in the page's address.
const AT_A_TIME = 20;

// Finds the words of a search as they were typed, in any letter case and with any kind of space.
// A Japanese keyboard types full-width digits, so their plain forms are found too.
function patternOf(search) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  const forms = [search.trim(), search.trim().normalize("NFKC")];
  return forms[0] ? new RegExp(forms.map(literal).join("|"), "giu") : null;
}

// Each piece of one text as nodes, with the hits marked. A hit may run over several pieces.
function withHits(pieces, pattern) {
  const hits = pattern ? [...pieces.join("").matchAll(pattern)] : [];
  let start = 0;
  return pieces.map((piece) => {
    const nodes = [];
    let done = 0;
    for (const hit of hits) {
      const from = Math.max(0, hit.index - start);
      const to = Math.min(piece.length, hit.index + hit[0].length - start);
      if (from >= to) continue;
      nodes.push(piece.slice(done, from), html("span", { class: "hit" }, piece.slice(from, to)));
      done = to;
    }
    start += piece.length;
    return [...nodes, piece.slice(done)];
  });
}

const hitsIn = (text, pattern) => withHits([text], pattern)[0];
const inputShown = (each, pattern) => (each[1] === null ? html("figure", {}, ...hitsIn(each[0], pattern)) : chart(each));

// A source has `examples`, and the functions `textsOf(example)`, `passes(example, filters)` and
// `draw(example, heading, pattern)`. Returns what shows the list anew.
function browse(section, source) {
  const form = byId("filters");
  const prefix = `#${section}?`;
  const asked = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  let matching = [];
  let isTyping = false;

  function showMore() {
    const shown = byId("cards").childElementCount;
    const pattern = patternOf(byId("search-box").value);
    for (const example of matching.slice(shown, shown + AT_A_TIME)) {
      const href = prefix + new URLSearchParams({ input: example.id });
      const heading = html("h3", {}, html("a", { href }, ...hitsIn(example.id, pattern)));
      byId("cards").append(source.draw(example, heading, pattern));
    }
    byId("more").hidden = shown + AT_A_TIME >= matching.length;
  }

  function show() {
    const filters = asked();
    const pattern = patternOf(byId("search-box").value);
    const isFound = (example) => [example.id, ...source.textsOf(example)].some((text) => text.search(pattern) >= 0);
    matching = source.examples.filter(
      (example) =>
        (!filters.has("input") || example.id === filters.get("input")) &&
        (!pattern || isFound(example)) &&
        source.passes(example, filters),
    );
    byId("count").textContent = `${matching.length} of ${source.examples.length} inputs`;
    byId("clear").hidden = !String(filters);
    byId("cards").replaceChildren();
    showMore();
  }

  // A link to another section has no filters, so its place in the history remembers them.
  function followAddress() {
    const isOwn = location.hash.startsWith(prefix);
    const query = isOwn ? location.hash.slice(prefix.length) : (history.state ?? String(asked()));
    const filters = new URLSearchParams(query);
    const before = String(asked());
    for (const control of form.querySelectorAll("[name]")) {
      if (control.type === "checkbox") control.checked = filters.has(control.name);
      else control.value = filters.get(control.name) ?? "";
    }
    history.replaceState(query, "", location.hash === `#${section}` ? prefix + query : null);
    isTyping = false;
    if (String(asked()) !== before || !matching.length) show();
    if (isOwn) byId(section).scrollIntoView();
  }

  form.addEventListener("input", ({ target }) => {
    form.elements.input.value = "";
    // All the letters of a search are one step back.
    const record = isTyping && target.id === "search-box" ? "replaceState" : "pushState";
    history[record](String(asked()), "", prefix + asked());
    isTyping = target.id === "search-box";
    show();
    if (byId(section).getBoundingClientRect().top < 0) byId(section).scrollIntoView();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", showMore);
  addEventListener("popstate", followAddress);
  followAddress();
  return show;
}
