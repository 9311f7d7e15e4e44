// Runs the binary named by LOOKALIKE_BIN on a free port, with a data folder of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

export class Server {
  url = "http://127.0.0.1:0";

  /** `key` is the full key, and `options` are further ones of `serve`. */
  static async start({ key, options = [] } = {}) {
    const server = Object.assign(new Server(), {
      key,
      options,
      folder: await mkdtemp(join(tmpdir(), "lookalike-web-")),
    });
    await server.run();
    return server;
  }

  /** Holds these files, and stops with the test. */
  static async within(context, files, options) {
    const server = await Server.start(options);
    context.after(() => server.stop());
    await server.add(files);
    return server;
  }

  /** After `halt`, this serves the same library at the same address. */
  async run() {
    assert(process.env.LOOKALIKE_BIN, "set LOOKALIKE_BIN to the path of the lookalike binary");
    const place = ["--listen", new URL(this.url).host, "--data", join(this.folder, "data")];
    const args = ["serve", ...place, ...(this.key ? ["--api-key", this.key] : []), ...this.options];
    this.process = spawn(process.env.LOOKALIKE_BIN, args, { stdio: ["ignore", "ignore", "pipe"] });
    this.exit = once(this.process, "close");
    const log = [];
    this.url = await new Promise((resolve, reject) => {
      createInterface(this.process.stderr).on("line", (line) => {
        log.push(line);
        const url = /listening on (http:\/\/[\d.:]+)/.exec(line)?.[1];
        if (url) resolve(url);
      });
      this.exit.then(() => reject(new Error(`the server ended:\n${log.join("\n")}`)), reject);
    });
  }

  async halt() {
    this.process.kill("SIGKILL");
    await this.exit;
  }

  async stop() {
    await this.halt();
    await rm(this.folder, { recursive: true });
  }

  async call(method, path, body) {
    const headers = this.key ? { authorization: `Bearer ${this.key}` } : {};
    const response = await fetch(this.url + path, {
      method,
      headers,
      body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });
    const text = await response.text();
    assert(response.ok, text);
    return text && JSON.parse(text);
  }

  /** Stores files under their names, and waits until rankings have settled. */
  async add(files) {
    await Promise.all(files.map(({ name, buffer }) => this.call("PUT", `/images/${encodeURIComponent(name)}`, buffer)));
    while ((await this.call("GET", "/stats")).pending > 0) await sleep(50);
  }

  record(id) {
    return this.call("GET", `/images/${encodeURIComponent(id)}`);
  }

  async hits(route, body) {
    return (await this.call("POST", route, body)).hits.map(({ id }) => id);
  }

  async ids(label) {
    const filter = encodeURIComponent(JSON.stringify({ labels: label ? [label] : [] }));
    return (await this.call("GET", `/images?limit=1000&filter=${filter}`)).images.map(({ id }) => id);
  }
}
