// A thread that collects the logs as they fill. So a process that spins, blocks or is killed has left its events,
// and we need no signal handler, which would change how the program ends.
const { parentPort } = require("node:worker_threads");
const { Log } = require("./spool.cjs");

const COLLECT_EVERY_MS = 10;

/** @type {Map<string, InstanceType<typeof Log>>} */
const logs = new Map();

parentPort?.on("message", (/** @type {{name: string, buffer?: SharedArrayBuffer}} */ { name, buffer }) => {
  if (buffer) logs.set(name, new Log(name, buffer));
  else logs.delete(name);
});
setInterval(() => {
  for (const log of logs.values()) log.collect({});
}, COLLECT_EVERY_MS);
