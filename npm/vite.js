// The Vite plugin. It puts memprofile's script into each page and worker, and relays between that
// script and the program, which rewrites the modules and keeps the figures.
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Relay } from "./relay.js";

/** @import { IncomingMessage, ServerResponse } from "node:http" */
/** @import { ViteDevServer } from "vite" */

const ROOT = "/__memprofile/";
const SCRIPT_URL = `${ROOT}script.js`;
const SCRIPT_TYPE = "text/javascript; charset=utf-8";
const MESSAGE_TYPE = "application/octet-stream";
/** With this, the script asks for a worker that loads it before its own file. */
const WORKER_PARAMETER = "memprofile-worker";
/** The id under which a module worker imports the script. */
const SCRIPT_ID = "\0memprofile/__memprofile/script.js";

/** @type {Map<string, {kind: "report" | "profile" | "script", type: string}>} */
const PAGES = new Map([
  [ROOT, { kind: "report", type: "text/html; charset=utf-8" }],
  [ROOT.slice(0, -1), { kind: "report", type: "text/html; charset=utf-8" }],
  [`${ROOT}profile.pb.gz`, { kind: "profile", type: "application/octet-stream" }],
  [SCRIPT_URL, { kind: "script", type: SCRIPT_TYPE }],
]);

/** @type {typeof import("./vite.js").default} */
export default function memprofile({ command = "memprofile", args = [] } = {}) {
  /** @type {Relay | undefined} */
  let relay;
  return {
    name: "memprofile",
    // Tests are profiled from outside, with `memprofile exec`.
    apply: (_, environment) => environment.command === "serve" && !process.env.VITEST,

    async configureServer(server) {
      const started = new Relay(command, args, server.config.root);
      relay = started;
      // This fails if the program cannot be run, which the user is then told at once.
      await started.request("script");
      server.middlewares.use((request, response, next) => {
        serve(request, response, server, started).then((isServed) => isServed || next(), next);
      });
      announceReport(server);
      const { close } = server;
      server.close = () => {
        started.close();
        return close();
      };
    },

    transformIndexHtml: () => [
      { tag: "script", attrs: { src: SCRIPT_URL }, injectTo: "head-prepend" },
    ],

    resolveId: (id) => (id === SCRIPT_ID ? id : undefined),
    load: async (id) => (id === SCRIPT_ID ? String(await relay?.request("script")) : undefined),

    transform(code, id) {
      const query = new URLSearchParams(id.split("?")[1]);
      if (!query.has("worker_file")) {
        return undefined;
      }
      const isModule = query.get("type") === "module";
      const loader = isModule
        ? `import ${JSON.stringify(SCRIPT_ID)};`
        : `importScripts("${SCRIPT_URL}");`;
      // It shares the first line, so no line of the worker moves.
      return { code: `${loader}${code}`, map: null };
    },
  };
}

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 * @param {ViteDevServer} server
 * @param {Relay} relay
 * @returns {Promise<boolean>} whether the request was memprofile's
 */
async function serve(request, response, server, relay) {
  const path = (request.url ?? "").split("?")[0];
  const loader = workerLoaderFor(request.url ?? "");
  if (loader) {
    // Only a page that is isolated asks, and its workers must be so too.
    response.setHeader("cross-origin-embedder-policy", "require-corp");
    await answer(response, SCRIPT_TYPE, Promise.resolve(Buffer.from(loader)));
    return true;
  }
  const page = PAGES.get(path);
  if (page) {
    await answer(response, page.type, relay.request(page.kind));
    return true;
  }
  // A browser lets another site's page send this type only if the server agrees.
  if (path === `${ROOT}message` && request.headers["content-type"] === MESSAGE_TYPE) {
    await answer(response, MESSAGE_TYPE, relay.request("message", await buffer(request)));
    return true;
  }
  // The engine is given only a module's bytes, so memprofile learns of its file from here.
  if (path.endsWith(".wasm")) {
    for (const file of filesThatMayBeAt(path, server)) {
      await relay.request("served", Buffer.from(file)).catch(() => {});
    }
  }
  return false;
}

/**
 * Gives nothing for a request of another kind.
 * @param {string} requested
 * @returns {string | undefined}
 */
function workerLoaderFor(requested) {
  const [path, query] = requested.split("?");
  const parameters = new URLSearchParams(query);
  const type = parameters.get(WORKER_PARAMETER);
  if (!type) {
    return undefined;
  }
  parameters.delete(WORKER_PARAMETER);
  const own = parameters.size > 0 ? `${path}?${parameters}` : path;
  const urls = [SCRIPT_URL, own].map((url) => JSON.stringify(url));
  return type === "module"
    ? urls.map((url) => `import ${url};`).join("\n")
    : `importScripts(${urls.join(", ")});`;
}

/**
 * @param {ServerResponse} response
 * @param {string} type
 * @param {Promise<Buffer>} body
 */
async function answer(response, type, body) {
  response.setHeader("cache-control", "no-store");
  try {
    const bytes = await body;
    response.setHeader("content-type", type).end(bytes);
  } catch (error) {
    response.statusCode = 503;
    response.setHeader("content-type", "text/plain; charset=utf-8");
    response.end(`memprofile: ${/** @type {Error} */ (error).message}\n`);
  }
}

/**
 * @param {string} urlPath
 * @param {ViteDevServer} server
 * @returns {string[]}
 */
function filesThatMayBeAt(urlPath, { config }) {
  const path = decodeURI(urlPath).replace(config.base, "/");
  if (path.startsWith("/@fs/")) {
    return [path.slice("/@fs".length)];
  }
  return [config.root, config.publicDir].filter(Boolean).map((folder) => join(folder, path));
}

/** @param {ViteDevServer} server */
function announceReport(server) {
  const { printUrls } = server;
  server.printUrls = () => {
    printUrls();
    const [local] = server.resolvedUrls?.local ?? [];
    if (local) {
      server.config.logger.info(`  ➜  memprofile: ${new URL(ROOT, local)}`);
    }
  };
}
