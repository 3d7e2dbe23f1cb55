/** A bundle's manifest and files, wherever they come from. */

const FORMAT_VERSION = 2; // the newest that this module reads

/** A mistake that the caller can put right. */
export class MsaError extends Error {
  override name = "MsaError";
}

export type Modality = "audio" | "visual";
export type Precision = "int8" | "fp32";

export interface Manifest {
  format_version: number;
  model: string;
  label_scale: number;
  inputs: {
    text: { tokenizer: string; token_limit: number; start_id: number; end_id: number };
    features: Partial<Record<Modality, { width: number; feature_set: string | null; normalisation: string; optional?: boolean }>>;
    synthetic: boolean;
  };
  graphs: { file: string; sha256: string; precision: string }[];
  files: Record<string, string>;
}

/** The URL of a bundle's folder, or its files as a file input gives them. */
export type BundleSource = string | URL | Iterable<File>;

export interface Bundle {
  manifest: Manifest;
  precision: Precision;
  graph: Uint8Array;
  tokenizer: object;
}

export async function readBundle(source: BundleSource, precision?: Precision): Promise<Bundle> {
  const read = readerFor(source);
  const checked = async (name: string, hash: string | undefined) => {
    if (!/^\w[\w.-]*$/.test(name)) throw damaged(`it names ${name}, outside its folder`);
    const content = await read(name);
    if (!content) throw damaged(`${name} is missing`);
    if ((await sha256(content)) !== hash) throw damaged(`${name} does not match its hash in the manifest`);
    return content;
  };

  const content = await read("manifest.json");
  if (!content) throw new MsaError("This is not a bundle: manifest.json is missing.");
  const manifest = parseManifest(new TextDecoder().decode(content));
  const wanted: Precision[] = precision ? [precision] : ["int8", "fp32"];
  const [graph] = wanted.flatMap((name) => manifest.graphs.filter((entry) => entry.precision === name));
  if (!graph) throw new MsaError(`The bundle has no ${wanted.join(" or ")} graph.`);
  return {
    manifest,
    precision: graph.precision as Precision,
    graph: new Uint8Array(await checked(graph.file, graph.sha256)),
    tokenizer: JSON.parse(new TextDecoder().decode(await checked("tokenizer.json", manifest.files["tokenizer.json"]))),
  };
}

function readerFor(source: BundleSource): (name: string) => Promise<ArrayBuffer | undefined> {
  if (typeof source === "string" || source instanceof URL) {
    return async (name) => {
      const response = await fetch(`${String(source).replace(/\/$/, "")}/${name}`);
      return response.ok ? response.arrayBuffer() : undefined;
    };
  }
  const files = [...source];
  if (files.filter((file) => file.name === "manifest.json").length > 1) {
    throw new MsaError("This folder holds several bundles. Choose the folder of one.");
  }
  return async (name) => files.find((file) => file.name === name)?.arrayBuffer();
}

function parseManifest(text: string): Manifest {
  let manifest: Partial<Manifest> | null;
  try {
    manifest = JSON.parse(text);
  } catch {
    throw damaged("manifest.json is not JSON");
  }
  if (typeof manifest?.format_version === "number" && manifest.format_version > FORMAT_VERSION) {
    throw new MsaError(
      `The bundle has format version ${manifest.format_version}, but this module reads up to version ${FORMAT_VERSION}. Upgrade it.`,
    );
  }
  const { start_id, end_id, token_limit } = manifest?.inputs?.text ?? {};
  const numbers = [manifest?.format_version, manifest?.label_scale, start_id, end_id, token_limit];
  if (!numbers.every(Number.isFinite) || !manifest?.inputs?.features || !manifest.files || !Array.isArray(manifest.graphs)) {
    throw damaged("manifest.json lacks fields");
  }
  return manifest as Manifest;
}

async function sha256(content: ArrayBuffer): Promise<string> {
  if (!crypto.subtle) throw new MsaError("Browsers check hashes only on secure pages. Serve this one by HTTPS, or on localhost.");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function damaged(cause: string): MsaError {
  return new MsaError(`The bundle is damaged (${cause}). Copy it again, or export it again.`);
}
