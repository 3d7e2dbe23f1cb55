/** A bundle's files, wherever they come from, each checked against its hash. */

import { type Bytes, download, type OnProgress, readAll } from "./download.js";
import { damaged, MsaError } from "./errors.js";
import { type Manifest, parseManifest } from "./manifest.js";

/** The URL of a bundle's folder, or its files as a file input gives them. */
export type BundleSource = string | URL | Iterable<File>;

type Reader = (name: string) => Promise<Bytes | undefined>;

export class Bundle {
  private constructor(
    readonly manifest: Manifest,
    private readonly read: Reader,
  ) {}

  static async open(source: BundleSource, onProgress?: OnProgress): Promise<Bundle> {
    const read = readerFor(source, onProgress);
    const content = await read("manifest.json");
    if (!content) throw new MsaError("This is not a bundle: manifest.json is missing.");
    return new Bundle(parseManifest(new TextDecoder().decode(content)), read);
  }

  async file(name: string): Promise<Bytes> {
    if (!/^\w[\w.-]*$/.test(name)) throw damaged(`it names ${name}, outside its folder`);
    const content = await this.read(name);
    if (!content) throw damaged(`${name} is missing`);
    const hash = this.manifest.graphs.find((graph) => graph.file === name)?.sha256 ?? this.manifest.files[name];
    if ((await sha256(content)) !== hash) throw damaged(`${name} does not match its hash in the manifest`);
    return content;
  }

  async json(name: string): Promise<object> {
    return JSON.parse(new TextDecoder().decode(await this.file(name)));
  }
}

function readerFor(source: BundleSource, onProgress?: OnProgress): Reader {
  if (typeof source === "string" || source instanceof URL) {
    return (name) => download(`${String(source).replace(/\/$/, "")}/${name}`, name, onProgress);
  }
  const files = [...source];
  if (files.filter((file) => file.name === "manifest.json").length > 1) {
    throw new MsaError("This folder holds several bundles. Choose the folder of one.");
  }
  return async (name) => {
    const file = files.find((file) => file.name === name);
    if (!file) return undefined;
    return readAll(file.stream(), name, file.size, onProgress).catch((cause) => {
      throw new MsaError(`${name} could not be read. If it has changed since it was chosen, choose it again.`, { cause });
    });
  };
}

async function sha256(content: Bytes): Promise<string> {
  if (!crypto.subtle) throw new MsaError("Browsers check hashes only on secure pages. Serve this one by HTTPS, or on localhost.");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
