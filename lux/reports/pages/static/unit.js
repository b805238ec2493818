// The dialog that shows one unit in full, and takes a label for it.

function showUnit(data, row, unit) {
  const dialog = byId("unit");
  const [candidate, profile] = data.columns[unit.column];
  const body = element("div", { class: "unit-body" });
  const score = unit.score === null ? "" : `, score ${unit.score}`;
  dialog.replaceChildren(
    element("header", {},
      element("div", {},
        element("h2", { id: "unit-title" }, `${candidate} on case ${row.id}`),
        element("p", { class: "eyebrow" },
          element("span", { class: `badge ${TONES[unit.status]}` }, `${MARKS[unit.status]} ${unit.status}${score}`),
          element("span", {}, `${row.split === "all" ? "" : `${row.split} · `}${profile} · repetition ${unit.repetition}`))),
      element("button", { type: "button", click: () => dialog.close() }, "Close")),
    siblings(data, row, unit),
    body,
  );
  if (dialog.open) (dialog.querySelector("[aria-current]") ?? dialog.querySelector("button")).focus();
  else dialog.showModal();
  if (served) {
    const query = new URLSearchParams(location.search);
    Object.entries({ case: row.id, candidate, profile, repetition: unit.repetition }).forEach((pair) => query.set(...pair));
    const address = `/runs/${encodeURIComponent(data.run)}/unit?${query}`;
    body.append("Loading…");
    ask(address).then(
      ({ view, labelling }) => body.replaceChildren(...unitSections(view), labelling ? labelForm(address, labelling.label) : ""),
      (error) => body.replaceChildren(element("p", { class: "note" }, error.message)),
    );
    return;
  }
  const view = data.details.get(`${row.number}/${unit.column}/${unit.repetition}`);
  const locator = [data.run, candidate, profile, encodeURIComponent(row.id), unit.repetition].join("/");
  body.append(...(view ? unitSections(view) : [element("p", { class: "note" },
    "Its details were left out, to keep this file small. See them in ", element("code", {}, "lux view"),
    ", or with ", element("code", {}, `lux show ${locator}`), ".")]));
}

function siblings(data, row, current) {
  if (row.units.length < 2) return "";
  return element("nav", { class: "siblings", "aria-label": "Other units of this case" }, row.units.map((unit) =>
    element("button", { type: "button", "aria-current": unit === current && "true", click: () => showUnit(data, row, unit) },
      `${MARKS[unit.status]} ${columnName(data, unit.column)}${unit.repetition > 1 ? ` #${unit.repetition}` : ""}`)));
}

function unitSections(view) {
  return [
    ...view.sections.map(([title, blocks]) => element("section", {}, element("h3", {}, title), blocks.map(unitBlock))),
    element("p", { class: "muted small" }, view.facts, element("br"), element("code", {}, `lux show ${view.locator}`)),
  ];
}

function unitBlock([label, text, look]) {
  const content = text ? element("pre", {}, text) : !MARKS[look] && element("p", { class: "muted" }, "(empty)");
  if (look === "folded") return element("details", { class: "block" }, element("summary", {}, label), content);
  return element("div", { class: `block ${look}` }, element("h4", {}, MARKS[look] ? `${MARKS[look]} ${label}` : label), content);
}

function labelForm(address, label) {
  const said = element("p", { role: "status", class: "muted small" }, label ? `Labelled: ${label.summary}` : "No label yet.");
  const note = element("input", { name: "note", value: label?.note ?? "", maxlength: 2000 });
  const save = (passed) => async () => {
    try {
      const headers = { "Content-Type": "application/json" };
      const saved = await ask(address, { method: "POST", headers, body: JSON.stringify({ passed, note: note.value }) });
      said.textContent = `Saved: ${saved.summary}`;
    } catch (error) {
      said.textContent = `Not saved: ${error.message}`;
    }
  };
  return element("section", { id: "labelling" }, element("h3", {}, "Your label"),
    element("div", { class: "filters" }, element("label", { class: "grow" }, "Note ", note),
      element("button", { type: "button", click: save(true) }, "✓ Should pass"),
      element("button", { type: "button", click: save(false) }, "✕ Should fail")),
    said);
}

byId("unit")?.addEventListener("click", (event) => event.target === event.currentTarget && event.target.close());
