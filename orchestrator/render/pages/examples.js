const terms = (spans) =>
  JSON.stringify([...new Set(spans.filter((span) => span[1]).map(([text]) => text))].sort());

function line(label, ...content) {
  return html("div", { class: "line" }, html("div", { class: "note" }, label), html("div", {}, ...content));
}

const outputs = {
  systems: [],
  examples: [],

  textsOf({ charts, references, outputs, errors }) {
    const sentences = [...references, ...outputs];
    const records = charts.filter(([, values]) => values === null).map(([text]) => text);
    const glosses = sentences.flat().map((span) => span[3]);
    return [...records, ...sentences.map(plain), ...glosses, ...errors.flat().map(described)];
  },

  // The kind and the field say which errors count. Without a system that must err, any may.
  passes({ outputs, errors }, filters) {
    const counts = ([kind, field]) =>
      kind === (filters.get("kind") ?? kind) && field === (filters.get("field") ?? field);
    const erring = errors.map((own) => own.some(counts));
    const wanted = this.systems.map(({ name }) => filters.get(name));
    if ((filters.has("kind") || filters.has("field")) && !wanted.some(Boolean) && !erring.includes(true)) return false;
    if (filters.has("differ") && new Set(outputs.map(terms)).size === 1) return false;
    return wanted.every((demand, system) => !demand || erring[system] === (demand === "errs"));
  },

  draw({ charts, references, outputs, errors }, heading, pattern) {
    const said = (spans) => html("div", { class: "sentence" }, ...sentence(spans, pattern));
    const written = this.systems.map(({ name, about }, system) => {
      const faults = errorsShown(errors[system], pattern);
      return line(name, said(outputs[system]), ...faults, html("div", { class: "note checkpoint" }, about));
    });
    const input = html("div", { class: "charts" }, ...charts.map((each) => inputShown(each, pattern)));
    const [first, ...others] = references.map((spans) => line("Reference", said(spans)));
    const hasHit = others.some((each) => each.querySelector(".hit"));
    const more = html("details", hasHit ? { open: "" } : {}, html("summary", {}, `Other references: ${others.length}`), ...others);
    return html("article", {}, input, html("div", {}, heading, first ?? "", ...written, others.length ? more : ""));
  },
};

function menu(label, name, choices) {
  const before = byId("filters").elements[name]?.value;
  const options = choices.map(([value, text]) => html("option", value === before ? { value, selected: "" } : { value }, text));
  return html("label", {}, `${label} `, html("select", { name }, ...options));
}

function useExamples({ systems, examples, has_facts: hasFacts }) {
  Object.assign(outputs, { systems, examples });
  const errors = examples.flatMap((example) => example.errors.flat());
  const among = (place) => [["", "any"], ...[...new Set(errors.map((error) => error[place]))].sort().map((each) => [each, each])];
  const demands = [["", "either"], ["errs", "errs"], ["right", "does not err"]];
  byId("choices").replaceChildren(
    ...systems.map(({ name }) => menu(name, name, demands)),
    menu("Kind of error", "kind", among(0)),
    menu(hasFacts ? "Field" : "In place of", "field", among(1)),
  );
}

let shownData = "null";
let showAnew = null;

// Outputs that are being read are replaced only when the reader asks.
function offerExamples(source) {
  const data = source.getElementById("examples-data").textContent;
  if (data === shownData || data === "null") return;
  const accept = () => {
    shownData = data;
    byId("newer").hidden = true;
    useExamples(JSON.parse(data));
    if (showAnew) showAnew();
    else showAnew = browse("browser", outputs);
  };
  byId("newer").onclick = accept;
  const isBeingRead = showAnew && byId("browser").getBoundingClientRect().top < innerHeight;
  if (isBeingRead) byId("newer").hidden = false;
  else accept();
}

offerExamples(document);
