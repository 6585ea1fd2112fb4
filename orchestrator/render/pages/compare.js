// An output is [its sentence, its scores, its errors].
const { systems, examples } = JSON.parse(byId("examples-data").textContent);

browse("outputs", {
  examples,
  textsOf: ({ charts, references, outputs }) => [
    ...references,
    ...charts.map(([text]) => text),
    ...outputs.flatMap(([spans, , errors]) => [plain(spans), ...errors.map(described)]),
  ],
  passes: () => true,

  draw({ charts, references, outputs }, heading, pattern) {
    const paragraph = (text) => html("p", {}, ...hitsIn(text, pattern));
    const columns = outputs.map(([spans, scores, errors], index) => {
      const said = html("p", {}, ...sentence(spans, pattern));
      const faults = errorsShown(errors, pattern);
      return html("div", {}, html("h4", {}, systems[index]), said, ...faults, html("p", { class: "note" }, scores));
    });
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
