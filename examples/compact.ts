// Compacts a Messages request with `snapcompact serve`, then sends it to Anthropic.
//   ANTHROPIC_API_KEY=... node examples/compact.ts request.json      (Node 22.18 or later)
import { readFileSync } from "node:fs";

const { env, argv } = process;

async function post(url, headers, body) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const { request, report } = await post(
  `${env.SNAPCOMPACT_URL ?? "http://127.0.0.1:8787"}/compact`,
  { "x-snapcompact-key": env.SNAPCOMPACT_API_KEY ?? "" },
  { request: JSON.parse(readFileSync(argv[2], "utf8")) },
);
console.log(`${report.tokens_before} -> ${report.tokens_after} tokens, ${report.pages} pages`);

const message = await post(
  `${env.ANTHROPIC_BASE_URL ?? "https://api.anthropic.com"}/v1/messages`,
  { authorization: `Bearer ${env.ANTHROPIC_API_KEY}`, "anthropic-version": "2023-06-01" },
  request,
);
console.log(message.content);
