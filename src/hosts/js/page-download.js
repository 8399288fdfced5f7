// Has the browser save a file. Only a document can, so a worker hands its file to a page.
//
// Every tab of the site hears a worker. So the worker first asks who will take the file, and sends
// it to the first page that answers.
import { randomId } from "./page-scripts.js";

const DOWNLOAD_CHANNEL = "memprofile.download";
const PATIENCE_WITH_PAGE_MS = 3000;
const NO_PAGE_LISTENS =
  "a worker cannot save a file by itself; import memprofile's script in the page too, or send " +
  "what recording() gives to the page";

/**
 * @param {string} name
 * @param {Blob} file
 * @returns {Promise<void>}
 */
async function saveFile(name, file) {
  if (!globalThis.document) {
    return saveThroughPage(name, file);
  }
  const link = document.createElement("a");
  link.download = name;
  link.href = URL.createObjectURL(file);
  link.click();
  URL.revokeObjectURL(link.href);
}

/**
 * @param {string} name
 * @param {Blob} file
 * @returns {Promise<void>}
 */
async function saveThroughPage(name, file) {
  const channel = new BroadcastChannel(DOWNLOAD_CHANNEL);
  const offer = randomId();
  let timer;
  try {
    const page = await new Promise((resolve, reject) => {
      timer = setTimeout(() => reject(new Error(NO_PAGE_LISTENS)), PATIENCE_WITH_PAGE_MS);
      channel.onmessage = ({ data }) => {
        if (data.accepts === offer) {
          resolve(data.page);
        }
      };
      channel.postMessage({ offer });
    });
    channel.postMessage({ to: page, name, file });
  } finally {
    clearTimeout(timer);
    channel.close();
  }
}

/** Has this page save the files of workers. It does nothing outside a page. */
function saveFilesOfWorkers() {
  if (!globalThis.document) {
    return;
  }
  const channel = new BroadcastChannel(DOWNLOAD_CHANNEL);
  const page = randomId();
  channel.onmessage = ({ data }) => {
    if (data.offer) {
      channel.postMessage({ accepts: data.offer, page });
    } else if (data.to === page) {
      saveFile(data.name, data.file);
    }
  };
  // Under Node with a made-up document, the channel must not keep the program from ending.
  /** @type {{unref?: () => void}} */ (channel).unref?.();
}

export { saveFile, saveFilesOfWorkers };
