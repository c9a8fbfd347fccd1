// Times oh-my-pi's renderMany for bench/render.py: one line of JSON for each file path read.
// The folder that holds its node_modules is the only argument.
const { renderMany } = await import(Bun.resolveSync("@oh-my-pi/snapcompact", process.argv[2]));
const model = { api: "anthropic-messages", id: "claude-fable-5" };

for await (const path of console) {
  if (!path) break;
  const text = await Bun.file(path).text();
  const start = performance.now();
  const pages = await renderMany(text, { model });
  console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000, pages: pages.length }));
}
