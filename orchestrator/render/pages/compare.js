// An output is [its text, its scores].
const { systems, examples } = JSON.parse(byId("examples-data").textContent);

function isWanted({ id, charts, references, outputs }) {
  const texts = [id, ...references, ...[...charts, ...outputs].map(([text]) => text)];
  return texts.join("\n").toLowerCase().includes(byId("search").value.trim().toLowerCase());
}

function sideBySide({ id, charts, references, outputs }) {
  const columns = outputs.map(([text, scores], index) =>
    html("div", {}, html("h4", {}, systems[index]), html("p", {}, text), html("p", { class: "note" }, scores)),
  );
  const summary = references.length > 1 ? `${references.length} references` : "Reference";
  return html(
    "article",
    { class: "compared" },
    html("h3", {}, id),
    html("div", { class: "charts" }, ...charts.map(chart)),
    html("div", { class: "columns" }, ...columns),
    html("details", {}, html("summary", {}, summary), ...references.map((text) => html("p", {}, text))),
  );
}

browse(examples, isWanted, sideBySide, ["search"]);
