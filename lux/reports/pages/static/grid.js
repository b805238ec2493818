// The candidate-by-case grid: filters, pages and movement by keyboard.

const PAGE_SIZE = 20;
const SHOWS = {
  "": () => true,
  fixed: (row) => row.change === "fixed",
  broke: (row) => row.change === "broke",
  failed: (_, units) => units.some((unit) => unit.status === "failed"),
  errored: (_, units) => units.some((unit) => unit.status === "errored"),
  passed: (_, units) => units.every((unit) => unit.status === "passed"),
  mixed: (_, units) => ["passed", "failed"].every((status) => units.some((unit) => unit.status === status)),
};

// Each unit brings the texts that are new with it, and names all of its own by their numbers.
function readDetails(entries) {
  const texts = entries.flatMap((entry) => entry.at(-1));
  const filled = ([title, blocks]) => [title, blocks.map(([label, number, look]) => [label, texts[number], look])];
  return new Map(entries.map(([key, locator, facts, sections]) => [key, { locator, facts, sections: sections.map(filled) }]));
}

function readGrid() {
  const data = JSON.parse(byId("grid-data").textContent);
  const rows = data.rows.map(([id, split, prompt, expected, tags, change, units], number) => ({
    number, id, split, prompt, expected, change,
    text: [id, prompt, expected, tags].join("\n").toLowerCase(),
    units: units
      .map(([column, repetition, status, score]) => ({ column, repetition, status, score }))
      .sort((a, b) => a.column - b.column),
  }));
  const manyOf = (part) => new Set(data.columns.map((column) => column[part])).size > 1;
  return { ...data, rows, details: readDetails(data.details), manyCandidates: manyOf(0), manyProfiles: manyOf(1) };
}

function columnName(data, column) {
  const [candidate, profile] = data.columns[column];
  return !data.manyProfiles ? candidate : data.manyCandidates ? `${candidate} · ${profile}` : profile;
}

function offer(select, everything, values) {
  const chosen = select.value;
  const names = [...new Set(values)];
  if (names.join() === [...select.options].slice(1).map((option) => option.value).join() && select.length) return;
  select.replaceChildren(new Option(everything, ""), ...names.map((name) => new Option(name, name, false, name === chosen)));
  select.parentElement.hidden = names.length < 2;
}

function gridRow(data, row, columns) {
  const about = [row.split !== "all" && row.split, row.expected && `expects ${row.expected}`, row.id].filter(Boolean);
  const change = row.change && element("span", { class: `change ${row.change}` }, row.change === "fixed" ? "▲ fixed" : "▼ broken");
  return element("tr", {},
    element("th", { scope: "row" }, element("p", { title: row.prompt }, row.prompt || row.id), element("p", { class: "why" }, change, about.join(" · "))),
    columns.map((column) => element("td", {}, row.units.filter((unit) => unit.column === column).map((unit) => {
      const partial = unit.score > 0 && unit.score < 1;
      return element("button", {
        type: "button", tabindex: -1, class: `cell ${unit.status}`, id: `cell-${column}-${unit.repetition}-${encodeURIComponent(row.id)}`,
        "aria-label": `${unit.status}${partial ? `, score ${unit.score}` : ""}: ${columnName(data, column)}, case ${row.id}`,
        click: () => showUnit(data, row, unit),
      }, MARKS[unit.status], partial && element("small", {}, unit.score.toFixed(2)));
    }))));
}

// The grid is one stop for the Tab key, and the arrows move within it.
function moveFocus(event) {
  const cell = event.target.closest("td");
  if (!cell || !event.key.startsWith("Arrow")) return;
  const rows = [...byId("grid").tBodies[0].rows];
  const across = event.key === "ArrowLeft" || event.key === "ArrowRight";
  const step = event.key === "ArrowLeft" || event.key === "ArrowUp" ? -1 : 1;
  let target;
  if (across) {
    const buttons = [...cell.parentElement.querySelectorAll("button")];
    target = buttons[buttons.indexOf(event.target) + step];
  } else {
    for (let at = rows.indexOf(cell.parentElement) + step; rows[at] && !target; at += step) {
      target = rows[at].cells[cell.cellIndex].querySelector("button") ?? rows[at].querySelector("button");
    }
  }
  event.preventDefault();
  if (!target) return;
  event.target.tabIndex = -1;
  target.tabIndex = 0;
  target.focus();
}

function startGrid() {
  const table = byId("grid");
  const filters = byId("filters").elements;
  let data;
  let page = 0;

  function draw() {
    const words = filters.words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = (unit) => !filters.candidate.value || data.columns[unit.column][0] === filters.candidate.value;
    const rows = data.rows.filter((row) => {
      const units = row.units.filter(wanted);
      return units.length && (!filters.split.value || row.split === filters.split.value)
        && SHOWS[filters.show.value](row, units) && words.every((word) => row.text.includes(word));
    });
    const lastPage = Math.max(Math.ceil(rows.length / PAGE_SIZE) - 1, 0);
    page = Math.min(Math.max(page, 0), lastPage);
    const shown = rows.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
    const columns = [...new Set(shown.flatMap((row) => row.units.filter(wanted).map((unit) => unit.column)))].sort((a, b) => a - b);
    const focused = table.contains(document.activeElement) && document.activeElement.id;
    table.replaceChildren(
      element("thead", {}, element("tr", {}, element("th", {}, "Case"), columns.map((column) => element("th", {}, columnName(data, column))))),
      element("tbody", {}, shown.map((row) => gridRow(data, row, columns)),
        !shown.length && element("tr", {}, element("td", { class: "muted empty" }, data.rows.length ? "No case matches." : "No cases to show."))),
    );
    const entry = (focused && byId(focused)) || table.querySelector("button");
    if (entry) entry.tabIndex = 0;
    if (focused) entry?.focus({ preventScroll: true });
    const first = page * PAGE_SIZE;
    byId("range").textContent = rows.length ? `${first + 1}–${first + shown.length} of ${rows.length.toLocaleString("en")}` : "0 cases";
    byId("previous").setAttribute("aria-disabled", page === 0);
    byId("next").setAttribute("aria-disabled", page === lastPage);
  }

  function load() {
    data = readGrid();
    offer(filters.split, "All splits", data.rows.map((row) => row.split));
    offer(filters.candidate, "All candidates", data.columns.map(([candidate]) => candidate));
    draw();
  }

  function turnTo(number) {
    page = number;
    draw();
  }

  function followLink({ target }) {
    if (target.dataset.show) {
      byId("filters").reset();
      filters.show.value = target.dataset.show;
      turnTo(0);
      byId("cases").scrollIntoView();
      filters.show.focus({ preventScroll: true });
    } else if (target.dataset.unit) {
      openUnit(target.dataset.unit);
    }
  }

  function openUnit(names) {
    const [id, candidate, profile, repetition] = JSON.parse(names);
    const column = data.columns.findIndex((each) => each[0] === candidate && each[1] === profile);
    const row = data.rows.find((each) => each.id === id);
    const unit = row?.units.find((each) => each.column === column && each.repetition === repetition);
    if (unit) showUnit(data, row, unit);
    else byId("case-notes").scrollIntoView();
  }

  byId("filters").addEventListener("input", () => turnTo(0));
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("previous").addEventListener("click", () => turnTo(page - 1));
  byId("next").addEventListener("click", () => turnTo(page + 1));
  table.addEventListener("keydown", moveFocus);
  document.addEventListener("click", followLink);
  document.addEventListener("updated", load);
  load();
  if (location.hash.startsWith("#unit=")) openUnit(decodeURIComponent(location.hash.slice("#unit=".length)));
}

if (byId("grid")) startGrid();
