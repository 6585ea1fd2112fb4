// Keeps a served page current. Only what has changed is replaced, and the reader's place is kept.
const POLL_MILLISECONDS = 2000;

// Each part as the server wrote it, before any script or reader changed it.
const sources = new WeakMap();

function noteSources(holder) {
  for (const part of holder.children) {
    if ("holder" in part.dataset) noteSources(part);
    else sources.set(part, part.outerHTML);
  }
}

// What the reader has opened or scrolled in the old part, as something to do to the new one.
function readersState(old, fresh) {
  const within = (part) => [part, ...part.querySelectorAll("details, .scroll")];
  const states = within(old).map(({ open, scrollLeft }) => ({ open, scrollLeft }));
  const alike = within(fresh);
  return () => alike.length === states.length && alike.forEach((each, at) => Object.assign(each, states[at]));
}

function renew(holder, freshHolder) {
  const restorers = [];
  const parts = [...freshHolder.children].map((fresh, place) => {
    const old = fresh.id ? byId(fresh.id) : holder.children[place];
    if (old && "holder" in fresh.dataset) renew(old, fresh);
    if (old && ("holder" in fresh.dataset || "kept" in fresh.dataset)) return old;
    if (old && sources.get(old) === fresh.outerHTML) return old;
    if ("holder" in fresh.dataset) noteSources(fresh);
    sources.set(fresh, fresh.outerHTML);
    if (old) restorers.push(readersState(old, fresh));
    return fresh;
  });
  for (const part of [...holder.children]) if (!parts.includes(part)) part.remove();
  parts.forEach((part, place) => holder.children[place] === part || holder.insertBefore(part, holder.children[place]));
  for (const restore of restorers) restore();
}

function update(fresh) {
  const isInSight = (part) => part.getBoundingClientRect().bottom > byId("menu").offsetHeight;
  const marks = [...document.querySelectorAll("main > header, main > section")].filter(isInSight);
  const tops = marks.map((part) => [part.id, part.getBoundingClientRect().top]);
  renew(byId("report"), fresh.getElementById("report"));
  drawPlots(fresh);
  offerExamples(fresh);
  const [id, top] = tops.find(([each]) => byId(each)) ?? [];
  if (id) scrollBy(0, byId(id).getBoundingClientRect().top - top);
}

// The query holds the token, without which the server answers nothing.
async function poll(tag) {
  try {
    const answer = await fetch(`./${location.search}`, { headers: tag ? { "If-None-Match": tag } : {} });
    // A selection would be lost with its text, so news waits for it.
    if (answer.ok && getSelection().isCollapsed) {
      update(new DOMParser().parseFromString(await answer.text(), "text/html"));
      tag = answer.headers.get("ETag");
    }
    byId("stale").hidden = answer.headers.get("Is-Stale") === "no";
  } catch {
    byId("stale").hidden = false;
  }
  setTimeout(poll, POLL_MILLISECONDS, tag);
}

noteSources(byId("report"));
setTimeout(poll, POLL_MILLISECONDS);
