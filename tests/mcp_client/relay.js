// The official TypeScript client. Each line of stdin is [method, parameters]; each result is a line.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { mode, url, token, argv } = JSON.parse(process.argv[2]);
const transport = url
  ? new StreamableHTTPClientTransport(new URL(url), {
      requestInit: { headers: { Authorization: `Bearer ${token}` } },
    })
  : new StdioClientTransport({ command: argv[0], args: argv.slice(1), env: process.env });

const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
client.onerror = (error) => {
  console.error(error);
  process.exitCode = 1;
};
await client.connect(transport);
console.log(JSON.stringify(client.getNegotiatedProtocolVersion()));

for await (const line of createInterface({ input: process.stdin })) {
  const [method, parameters, timeout] = JSON.parse(line);
  const result = await client[method](parameters, { timeout }).catch((error) => ({
    raised: error.message,
  }));
  console.log(JSON.stringify(result));
}
await client.close();
