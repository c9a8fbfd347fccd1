// Everything from the service reaches the page as text nodes. The Content-Security-Policy
// (require-trusted-types-for) makes the browser refuse innerHTML and its kin.

const $ = (id) => document.getElementById(id);
const TURNS_AT_A_TIME = 300;
const state = { file: null, result: null, page: 0, row: -1, run: null };

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const cell = (...children) => element("td", "", ...children);
const numberCell = (text, tone = "") => element("td", `number ${tone}`, text);
const count = (n) => (n == null ? "–" : n.toLocaleString("en-US"));
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const tone = (gain) => (gain > 0 ? "good" : gain < 0 ? "bad" : "");

function dollars(usd) {
  if (usd == null) return "–";
  return `${usd < 0 ? "−" : ""}$${Math.abs(usd).toFixed(Math.abs(usd) < 1 ? 4 : 2)}`;
}

// The service

async function call(path, options = {}) {
  const key = sessionStorage.getItem("key");
  const headers = { ...options.headers, ...(key && { "X-Snapcompact-Key": key }) };
  const response = await fetch(path, { ...options, headers });
  const answer = await response.json();
  $("key-form").hidden = response.status !== 401;
  if (response.ok) return answer;
  if (response.status !== 401) throw new Error(answer.detail);
  throw new Error(key ? "That key was not accepted." : "");
}

const reporting = (action) => async (event) => {
  event?.preventDefault();
  $("error").hidden = true;
  try {
    await action(event);
  } catch (error) {
    if (error.name === "AbortError") return;
    $("error").textContent = error.message;
    $("error").hidden = !error.message;
  }
};

async function loadChoices() {
  const { models, styles } = await call("inspector/choices");
  $("models").replaceChildren(...models.map((name) => new Option(name)));
  $("style").length = 1;
  for (const [name, title] of Object.entries(styles)) {
    $("style").append(Object.assign(new Option(name), { title }));
  }
}

async function inspect() {
  const fields = [...new FormData($("source-form"))].filter(([, value]) => value.trim());
  state.run?.abort();
  const run = (state.run = new AbortController());
  $("draw").textContent = "Drawing…";
  try {
    state.result = await call(`inspector/preview?${new URLSearchParams(fields)}`, {
      method: "POST",
      headers: { "Content-Type": "application/octet-stream" },
      body: state.file ?? $("source").value,
      signal: run.signal,
    });
  } catch (error) {
    if (!run.signal.aborted) state.result = null;
    throw error;
  } finally {
    if (state.run === run) {
      $("draw").textContent = "Draw pages";
      showResult();
    }
  }
}

async function useFile(file) {
  if (!file) return;
  state.file = file;
  $("file").value = "";
  $("source").value = "";
  $("file-name").textContent = `${file.name} · ${count(Math.ceil(file.size / 1000))} kB`;
  location.hash = "inspect";
  await inspect();
}

// One result

function showResult() {
  $("empty").hidden = Boolean(state.result);
  $("result").hidden = !state.result;
  if (!state.result) return;
  const { report, pages, prices } = state.result;
  showTokens(report);
  showPrices(report, prices);

  const notes = [...report.warnings, ...report.omitted.map((o) => `Omitted: ${o.what}; ${o.why}`)];
  if (state.result.pages_left_out) notes.push(`The last ${plural(state.result.pages_left_out, "page")} are not shown here.`);
  $("notes").replaceChildren(...notes.map((note) => element("li", "", note)));
  $("notes").hidden = !notes.length;

  $("viewer").hidden = !pages.length;
  $("page").replaceChildren(...pages.map((page) => new Option(`Page ${page.number}`)));
  if (pages.length) showPage(0);

  const fates = Object.entries(Object.groupBy(report.turns, (turn) => turn.fate));
  $("turn-counts").textContent = fates.map(([fate, turns]) => `${count(turns.length)} ${fate}`).join(" · ");
  $("turns-card").hidden = !report.turns.length;
  $("turns").replaceChildren();
  showMoreTurns();
  if (matchMedia("(max-width: 820px)").matches) $("result").scrollIntoView();
}

function showTokens({ tokens_before: before, tokens_after: after, ...report }) {
  const percent = Math.trunc((100 * (before - after)) / (before || 1));
  $("saving").textContent = percent ? `${Math.abs(percent)}% ${percent > 0 ? "fewer" : "more"}` : "No saving";
  $("saving").className = `figure ${tone(percent)}`;
  for (const [stage, tokens] of Object.entries({ before, after })) {
    $(`tokens-${stage}`).textContent = count(tokens);
    $(`bar-${stage}`).style.width = `${(100 * tokens) / Math.max(before, after, 1)}%`;
  }
  $("verdict").textContent = report.applied
    ? `${plural(report.source_chars, "character")} on ${plural(report.pages, "page")}, style ${report.style}`
    : report.reason;
}

function showPrices(report, { before, after }) {
  $("priced-model").textContent = report.model;
  $("price-table").hidden = !before;
  if (!before) return void ($("payback").textContent = "No list price is known for this model.");
  const labels = { uncached: "Not cached", cache_write: "Cache write", cache_read: "Cache read" };
  $("prices").replaceChildren(...Object.entries(labels).map(([kind, label]) =>
    element("tr", "", cell(label), numberCell(dollars(before[kind])), numberCell(dollars(after[kind])))));
  const gain = before.cache_read - after.cache_read;
  const calls = Math.ceil((after.cache_write - before.cache_read) / gain);
  $("payback").textContent =
    gain <= 0 ? ""
    : calls <= 0 ? "Cheaper from the first call, even if the text was cached."
    : `If the text was already cached, pages pay off after ${plural(calls, "more call")}.`;
}

function showMoreTurns() {
  const { report, pages } = state.result;
  const shown = $("turns").rows.length;
  const pageLink = (number) => {
    const index = pages.findIndex((page) => page.number === number);
    if (index < 0) return `page ${number} `;
    return Object.assign(element("button", "link", `page ${number}`), { index });
  };
  for (const turn of report.turns.slice(shown, shown + TURNS_AT_A_TIME)) {
    const [first, last] = [turn.pages[0], turn.pages.at(-1)];
    const links = first == null ? [] : first === last ? [pageLink(first)] : [pageLink(first), "to ", pageLink(last)];
    const row = element("tr", "", cell(`#${turn.turn}`), cell(turn.role), numberCell(count(turn.tokens)),
      cell(element("span", `fate ${turn.fate}`, turn.fate)), cell(...links, turn.why));
    $("turns").append(Object.assign(row, { turn: turn.turn }));
  }
  $("more-turns").hidden = $("turns").rows.length === report.turns.length;
}

// The page viewer

const currentPage = () => state.result.pages[state.page];

function showPage(index) {
  state.page = $("page").selectedIndex = index;
  const page = currentPage();
  $("previous").disabled = index === 0;
  $("next").disabled = index === state.result.pages.length - 1;
  $("image").src = `data:image/png;base64,${page.png}`;
  $("image").style.aspectRatio = `${page.width_px} / ${page.height_px}`;
  $("page-facts").textContent = `${page.width_px} × ${page.height_px} px · ${plural(page.tokens, "token")}`;
  $("viewport").scrollTo(0, 0);
  applyView();
  showRow(-1);
}

function applyView() {
  const { width_px, height_px } = currentPage();
  const patch = 100 * state.result.patch_px;
  const zoom = Number($("zoom").value);
  $("sheet").style.width = zoom ? `${zoom * width_px}px` : "100%";
  $("image").classList.toggle("enlarged", zoom >= 1);
  $("patches").style.backgroundSize = `${patch / width_px}% ${patch / height_px}%`;
  $("patches").hidden = !$("grid").checked;
}

function showRow(index) {
  const page = currentPage();
  const row = page.rows[(state.row = index)];
  $("marker").hidden = !row;
  $("row-label").textContent = row ? `Row ${index + 1}` : "Point at a row to read its text";
  $("row-text").replaceChildren(...(row?.runs ?? []).map(([kind, text]) => element("span", kind, text)));
  if (!row) return;
  $("marker").style.top = `${(100 * row.top_px) / page.height_px}%`;
  $("marker").style.height = `${(100 * row.height_px) / page.height_px}%`;
}

function pointAtRow(event) {
  const box = $("sheet").getBoundingClientRect();
  const { rows, height_px } = currentPage();
  const y = ((event.clientY - box.top) / box.height) * height_px;
  showRow(Math.max(rows.findLastIndex((row) => row.top_px <= y), 0));
}

function stepRow(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  showRow(Math.min(Math.max(state.row + step, 0), currentPage().rows.length - 1));
  $("marker").scrollIntoView({ block: "nearest" });
}

// Recent compactions

async function showRecent() {
  const { events } = await call("events");
  const saved = (e) => (e.cost_after_usd == null ? null : e.cost_before_usd - e.cost_after_usd);
  const total = sum(events.map(saved));
  $("recent-count").textContent = count(events.length);
  $("recent-tokens").textContent = count(sum(events.map(({ event: e }) => e.tokens_before - e.tokens_after)));
  $("recent-saving").textContent = events.some((e) => saved(e) != null) ? dollars(total) : "–";
  $("recent-saving").className = `figure ${tone(total)}`;
  $("events").replaceChildren(...events.map((priced) => {
    const { usage, ...e } = priced.event;
    const billed = usage && usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
    const figures = [e.pages, e.tokens_before, e.tokens_after, billed, usage?.cache_read_tokens, usage?.cache_write_tokens];
    const time = new Date(e.unix_time * 1000).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });
    const about = usage || priced.cost_after_usd == null ? "" : "≈ ";
    return element("tr", "", cell(time), cell(e.via), cell(e.model),
      ...figures.map((n) => numberCell(count(n))),
      numberCell(about + dollars(priced.cost_after_usd)),
      numberCell(dollars(saved(priced)), tone(saved(priced))));
  }));
}

async function showView() {
  const recent = location.hash === "#recent";
  $("inspect-view").hidden = recent;
  $("recent-view").hidden = !recent;
  $("inspect-tab").ariaCurrent = !recent;
  $("recent-tab").ariaCurrent = recent;
  if (recent) await showRecent();
}

// Events

const start = reporting(() => Promise.all([showView(), loadChoices()]));

$("key-form").onsubmit = (event) => {
  sessionStorage.setItem("key", $("key").value.trim());
  $("key").value = "";
  start(event);
};
$("source-form").onsubmit = reporting(inspect);
for (const select of $("source-form").querySelectorAll("select")) {
  select.onchange = reporting(() => state.result && inspect());
}
$("source").oninput = () => {
  state.file = null;
  $("file-name").textContent = "";
};
$("choose").onclick = () => $("file").click();
$("file").onchange = reporting(() => useFile($("file").files[0]));
$("previous").onclick = () => showPage(state.page - 1);
$("next").onclick = () => showPage(state.page + 1);
$("page").onchange = () => showPage($("page").selectedIndex);
$("zoom").onchange = $("grid").onchange = applyView;
$("sheet").onpointermove = $("sheet").onpointerdown = pointAtRow;
$("viewport").onkeydown = stepRow;
$("more-turns").onclick = showMoreTurns;
$("turns").onclick = ({ target }) => {
  if (target.index == null) return;
  showPage(target.index);
  const mark = new RegExp(`#${target.closest("tr").turn}(?!\\d)`);
  const opensTurn = ([kind, text]) => kind === "mark" && mark.test(text);
  showRow(currentPage().rows.findIndex((row) => row.runs.some(opensTurn)));
  $("viewer").scrollIntoView({ block: "nearest" });
  $("marker").scrollIntoView({ block: "nearest" });
};
$("refresh").onclick = reporting(showRecent);
window.onhashchange = reporting(showView);
document.ondragover = document.ondragleave = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
};
document.ondrop = (event) => {
  document.body.classList.remove("dropping");
  const [file] = event.dataTransfer.files;
  if (file) reporting(() => useFile(file))(event);
};
start();
