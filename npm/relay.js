// A running `memprofile relay`, which answers requests in the order in which they are made.
//
// A request and an answer are each a line with a word and a length, and then that many bytes.
import { spawn } from "node:child_process";

/**
 * @typedef {object} Waiting
 * @property {(body: Buffer) => void} resolve
 * @property {(error: Error) => void} reject
 */

export class Relay {
  #child;
  /** @type {Waiting[]} */
  #waiting = [];
  /**
   * What has come of the next answers.
   * @type {Buffer[]}
   */
  #chunks = [];
  #receivedBytes = 0;
  /**
   * The line of the answer whose body is still to come.
   * @type {{isOk: boolean, length: number} | undefined}
   */
  #heading;
  /** @type {Error | undefined} */
  #failure;

  /**
   * @param {string} command
   * @param {string[]} args
   * @param {string} root the project's folder
   */
  constructor(command, args, root) {
    this.#child = spawn(command, ["relay", ...args], {
      cwd: root,
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.#child.stdout.on("data", (chunk) => this.#receive(chunk));
    // The two events below say why it has gone.
    this.#child.stdin.on("error", () => {});
    this.#child.on("error", ({ message }) =>
      this.#fail(`${message}; install memprofile, or give its path as the plugin's "command"`),
    );
    this.#child.on("close", (status, signal) =>
      this.#fail(`${command} relay has ended with ${signal ?? `status ${status}`}`),
    );
  }

  /**
   * @param {"script" | "message" | "served" | "report" | "profile"} kind
   * @param {Buffer} [body]
   * @returns {Promise<Buffer>}
   */
  request(kind, body = Buffer.alloc(0)) {
    if (this.#failure) {
      return Promise.reject(this.#failure);
    }
    this.#child.stdin.write(`${kind} ${body.length}\n`);
    this.#child.stdin.write(body);
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  close() {
    this.#child.stdin.end();
  }

  /** @param {Buffer} chunk */
  #receive(chunk) {
    this.#chunks.push(chunk);
    this.#receivedBytes += chunk.length;
    for (;;) {
      this.#heading ??= this.#takeHeading();
      if (!this.#heading || this.#receivedBytes < this.#heading.length) {
        return;
      }
      const body = this.#take(this.#heading.length);
      const waiting = this.#waiting.shift();
      if (this.#heading.isOk) {
        waiting?.resolve(body);
      } else {
        waiting?.reject(new Error(body.toString()));
      }
      this.#heading = undefined;
    }
  }

  /** Gives nothing until a whole line has come. */
  #takeHeading() {
    const lineEnd = Buffer.concat(this.#chunks).indexOf("\n");
    if (lineEnd < 0) {
      return undefined;
    }
    const line = this.#take(lineEnd + 1).toString();
    const [word, length] = line.split(" ");
    return { isOk: word === "ok", length: Number(length) };
  }

  /** @param {number} length */
  #take(length) {
    const all = Buffer.concat(this.#chunks);
    this.#chunks = [all.subarray(length)];
    this.#receivedBytes -= length;
    return all.subarray(0, length);
  }

  /** @param {string} cause */
  #fail(cause) {
    this.#failure ??= new Error(cause);
    for (const { reject } of this.#waiting.splice(0)) {
      reject(this.#failure);
    }
  }
}
