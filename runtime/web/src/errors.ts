/** A mistake that the caller can put right. */
export class MsaError extends Error {
  override name = "MsaError";
}

export function damaged(cause: string): MsaError {
  return new MsaError(`The bundle is damaged (${cause}). Copy it again, or export it again.`);
}
