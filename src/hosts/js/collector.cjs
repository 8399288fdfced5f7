// A thread that collects the logs as they fill. So a process that spins, blocks or is killed has left its events,
// and we need no signal handler, which would change how the program ends.
const { parentPort } = require("node:worker_threads");
const { Log } = require("./spool.cjs");

const COLLECT_EVERY_MS = 10;

/** @type {Map<string, InstanceType<typeof Log>>} */
const logs = new Map();

parentPort?.on("message", (/** @type {{name: string, buffer?: SharedArrayBuffer} | null} */ news) => {
  // In a worker, this ends only the thread.
  if (!news) process.exit();
  else if (news.buffer) logs.set(news.name, new Log(news.name, news.buffer));
  else logs.delete(news.name);
});
setInterval(() => {
  for (const log of logs.values()) log.collect({});
}, COLLECT_EVERY_MS);
