// The main thread and a worker count in shared memory, and trade a message.
const assert = require("assert");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

const counter = isMainThread ? new Int32Array(new SharedArrayBuffer(4)) : workerData;
if (isMainThread) {
  let reply;
  const worker = new Worker(__filename, { workerData: counter });
  worker.on("message", (message) => (reply = message));
  process.on("exit", () => assert.deepStrictEqual([reply, counter[0]], ["done", 2000]));
}
for (let i = 0; i < 1000; i++) Atomics.add(counter, 0, 1);
if (!isMainThread) parentPort.postMessage("done");
