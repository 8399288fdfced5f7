// What NODE_OPTIONS names. It outlasts `memprofile exec`, so that a process which does too can still start Node.
const folder = /--conditions=memprofile-([0-9a-f]+)/.exec(process.env.NODE_OPTIONS ?? "")?.[1];
const preload = folder && require("node:path").join(Buffer.from(folder, "hex").toString(), "preload.cjs");
if (preload && require("node:fs").existsSync(preload)) require(preload);
