// An output is [its text, its scores].
const { systems, examples } = JSON.parse(byId("examples-data").textContent);

browse("outputs", {
  examples,
  textsOf: ({ charts, references, outputs }) => [...references, ...[...charts, ...outputs].map(([text]) => text)],
  passes: () => true,

  draw({ charts, references, outputs }, heading, pattern) {
    const paragraph = (text) => html("p", {}, ...hitsIn(text, pattern));
    const columns = outputs.map(([text, scores], index) =>
      html("div", {}, html("h4", {}, systems[index]), paragraph(text), html("p", { class: "note" }, scores)),
    );
    const summary = references.length > 1 ? `${references.length} references` : "Reference";
    return html(
      "article",
      { class: "compared" },
      heading,
      html("div", { class: "charts" }, ...charts.map((each) => inputShown(each, pattern))),
      html("div", { class: "columns" }, ...columns),
      html("details", {}, html("summary", {}, summary), ...references.map(paragraph)),
    );
  },
});
