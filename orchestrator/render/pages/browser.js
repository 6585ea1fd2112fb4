// A sentence is a list of spans, each [text, is a crucial term, is wrong].
// An output's errors are its record's facts, by the kind of error.
const { systems, examples } = JSON.parse(byId("examples-data").textContent);

const plain = (spans) => spans.map(([text]) => text).join("");
const terms = (spans) =>
  JSON.stringify([...new Set(spans.filter((span) => span[1]).map(([text]) => text))].sort());

const listed = (errors) =>
  ["missing", "unsupported", "repeated"]
    .filter((kind) => kind in errors)
    .map((kind) => `${kind}: ${errors[kind].replaceAll("], ", `]; ${kind}: `)}`)
    .join("; ");

function isWanted({ id, references, outputs, errors }) {
  const filter = byId("filter").value;
  const text = [id, ...references.map(plain), ...outputs.map(plain), ...errors.map(listed)]
    .join("\n")
    .toLowerCase();
  if (!text.includes(byId("search").value.trim().toLowerCase())) return false;
  if (filter === "differ") return new Set(outputs.map(terms)).size > 1;
  return filter === "all" || outputs[filter].some((span) => span[2]) || listed(errors[filter]);
}

function line(label, spans, errors = {}) {
  const marked = spans.map(([text, isTerm, isWrong]) =>
    isTerm ? html("mark", isWrong ? { class: "wrong" } : {}, text) : text,
  );
  if (listed(errors)) marked.push(html("div", { class: "note errors" }, listed(errors)));
  return html("tr", {}, html("td", { class: "note" }, label), html("td", { class: "sentence" }, ...marked));
}

function exampleCard({ id, charts, references, outputs, errors }) {
  return card(id, charts, [
    ...references.map((spans) => line("Reference", spans)),
    ...outputs.map((spans, index) => line(systems[index], spans, errors[index])),
  ]);
}

browse(examples, isWanted, exampleCard, ["search", "filter"]);
