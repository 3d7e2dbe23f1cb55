/** NumPy's plain arrays of floats and strings, from an .npz. */

import { unzipSync } from "fflate";
import { MsaError } from "../errors.js";

const MAX_BYTES = 2 ** 29;
export const CONVERT = "Convert it first: msa-run inspect FILE -o features.npz";

export interface NumpyArray {
  shape: number[];
  values: Float32Array | Float64Array | string[];
}

/** The arrays that have these keys, in any case. Each is parsed only if it is asked for. */
export function readNpz(content: Uint8Array, keys: string[]): Map<string, () => NumpyArray> {
  const keyOf = (name: string) => name.replace(/\.npy$/, "").toLowerCase();
  const members = orUnreadable(() =>
    unzipSync(content, {
      filter: ({ name, originalSize }) => {
        const wanted = keys.includes(keyOf(name));
        if (wanted && originalSize > MAX_BYTES) throw new MsaError(`${name} is over this page's limit of 512 MB. Use msa-run.`);
        return wanted;
      },
    }),
  );
  return new Map(Object.entries(members).map(([name, bytes]) => [keyOf(name), () => orUnreadable(() => readArray(name, bytes))]));
}

function orUnreadable<T>(read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw cause instanceof MsaError ? cause : new MsaError(`The file is not a readable .npz. ${CONVERT}`, { cause });
  }
}

function readArray(name: string, bytes: Uint8Array): NumpyArray {
  const start = 10 + bytes[8]! + 256 * bytes[9]!;
  const header = new TextDecoder().decode(bytes.subarray(10, start));
  const [, type, axes] = /'descr': '<(f4|f8|U\d+)', 'fortran_order': False, 'shape': \((.*?)\)/.exec(header) ?? [];
  if (!type) throw new MsaError(`This page cannot read the type of ${name}. ${CONVERT}`);
  const shape = axes!.match(/\d+/g)?.map(Number) ?? [];
  const size = shape.reduce((product, axis) => product * axis, 1);
  if (Math.max(size, ...shape) > bytes.length) throw new RangeError("the shape is larger than the content");
  const { buffer } = bytes.slice(start);
  if (type.startsWith("f")) return { shape, values: new (type === "f4" ? Float32Array : Float64Array)(buffer, 0, size) };
  const length = Number(type.slice(1));
  const characters = (index: number) => new Uint32Array(buffer, 4 * length * index, length).filter(Boolean);
  return { shape, values: Array.from({ length: size }, (_, index) => String.fromCodePoint(...characters(index))) };
}
