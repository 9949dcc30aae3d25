// Sending a scene with tus, so that a broken link or a mistyped option costs no second upload.

import { call, send } from "./api.js";
import { pause } from "./dom.js";

// Small enough for a proxy's body limit.
const REQUEST_BYTES = 32 << 20;
const RETRY_SECONDS = [1, 2, 5, 10, 20, 30, 30, 30];

const base64 = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));

export class Upload {
  #id;
  #offset = 0;
  #idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #failures = 0;

  constructor(file) {
    this.file = file;
  }

  /** Resolves to the job. `report(words, share)` tells how far it is. */
  async submit(fields, signal, report) {
    for (this.#failures = 0; ;) {
      try {
        await this.#sendScene(signal, report);
        return await this.#postJob(fields, signal, report);
      } catch (error) {
        // It may have expired, so the next try starts a new one.
        if (error.status === 404) [this.#id, this.#offset] = [null, 0];
        // A broken request's last bytes may be stored after the offset was asked for.
        const overtaken = error.status === 409 && this.#offset < this.file.size;
        if (!(error.passing || overtaken) || this.#failures === RETRY_SECONDS.length) throw error;
        report(`${error.message} Trying again…`);
        await pause(RETRY_SECONDS[this.#failures++] * 1000, signal);
      }
    }
  }

  abandon() {
    // If this fails, the service erases the upload when it expires.
    if (this.#id) call(this.#path, { method: "DELETE" }).catch(() => {});
  }

  get #path() {
    return `/v1/uploads/${this.#id}`;
  }

  async #sendScene(signal, report) {
    const { size, name } = this.file;
    if (!this.#id) {
      const headers = { "Upload-Length": size, "Upload-Metadata": `filename ${base64(name)}` };
      this.#id = JSON.parse((await send("POST", "/v1/uploads", { headers, signal })).response).id;
    } else if (this.#offset < size) {
      this.#noteOffset(await send("HEAD", this.#path, { signal }));
    }
    while (this.#offset < size) {
      const start = this.#offset;
      const answer = await send("PATCH", this.#path, {
        headers: { "Upload-Offset": start, "Content-Type": "application/offset+octet-stream" },
        body: this.file.slice(start, start + REQUEST_BYTES),
        signal,
        onProgress: (sent) => report("Uploading the scene", (start + sent) / size),
      });
      this.#noteOffset(answer);
    }
  }

  #noteOffset(answer) {
    const offset = Number(answer.getResponseHeader("Upload-Offset"));
    if (offset > this.#offset) this.#failures = 0;
    this.#offset = offset;
  }

  async #postJob(fields, signal, report) {
    fields.set("upload", this.#id);
    const answer = await send("POST", "/v1/jobs", {
      headers: { "Idempotency-Key": this.#idempotencyKey },
      body: fields,
      signal,
      onProgress: (sent, total) => report("Sending the options", sent / total),
    });
    return JSON.parse(answer.response);
  }
}
