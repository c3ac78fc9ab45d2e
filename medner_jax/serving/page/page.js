const EXAMPLE = "孩子咳嗽三天，昨晚开始发烧，没有呕吐和腹泻。吃了布洛芬，还没查血常规，会不会是肺炎？";
const byId = (id) => document.getElementById(id);

async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // The page's own address may hold a name and password, which fetch refuses.
  const response = await fetch(new URL(path, location.origin + location.pathname), body && post).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function tell(message, isError = false) {
  byId("message").textContent = message;
  byId("message").className = isError ? "error" : "";
}

function addRow(body, entity) {
  const row = body.appendChild(document.createElement("tr"));
  const status = [entity.status, entity.subject, entity.historical && "past"].filter(Boolean).join(" · ");
  const offsets = `${entity.start}–${entity.end}`;
  const score = entity.score?.toFixed(2) ?? entity.source;
  for (const value of [entity.text, entity.label, status, entity.cue, entity.duration, entity.concept, offsets, score]) {
    row.insertCell().textContent = value ?? "";
  }
  row.cells[2].className = entity.status ?? "";
  row.cells[7].style.setProperty("--score", entity.score ?? 0);
}

function show(record, highlighted) {
  byId("highlighted").innerHTML = highlighted; // The server has escaped the text.
  const body = byId("entities").tBodies[0];
  body.replaceChildren();
  for (const entity of record.entities) addRow(body, entity);
  byId("entities").hidden = !record.entities.length;
  URL.revokeObjectURL(byId("download").href);
  byId("download").href = URL.createObjectURL(new Blob([JSON.stringify(record) + "\n"], { type: "application/jsonl" }));
  byId("result").hidden = false;
  tell(record.entities.length === 1 ? "1 entity" : `${record.entities.length} entities`);
}

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (byId("find").disabled) return;
  byId("result").hidden = true;
  if (!byId("text").value.trim()) return tell("Paste a text first.", true);
  byId("find").disabled = true;
  tell("Reading…");
  try {
    const answer = await ask("v1/entities", { texts: [byId("text").value], highlight: true });
    show(answer.documents[0], answer.highlights[0]);
  } catch (error) {
    tell(error.message, true);
  } finally {
    byId("find").disabled = false;
  }
});

byId("example").addEventListener("click", () => {
  byId("text").value = EXAMPLE;
  byId("form").requestSubmit();
});

byId("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});

ask("v1/model").then(
  (model) => {
    const caution = model.demonstration ? "A demonstration model, trained on model-written text. " : "";
    byId("model").textContent = `${caution}Types: ${model.labels.join(", ")}.`;
  },
  (error) => tell(error.message, true),
);
