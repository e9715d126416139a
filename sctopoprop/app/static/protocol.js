// The counterpart of `_protocol.py`.

const HEADER_BYTES = 4;
/** @type {Record<string, new (buffer: ArrayBuffer, offset: number, length: number) => unknown>} */
const ARRAY_CLASSES = { uint8: Uint8Array, int16: Int16Array, int32: Int32Array, float32: Float32Array };

/** The request reached Python, which refused it. Any other error means that the connection failed. */
export class RequestError extends Error {}

/**
 * @param {Transport} transport
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
export async function callMethod(transport, method, params) {
  const buffer = await transport(JSON.stringify({ method, params }));
  const textLength = new DataView(buffer).getUint32(0, true);
  const text = new TextDecoder().decode(new Uint8Array(buffer, HEADER_BYTES, textLength));
  const reply = JSON.parse(text, (_, value) =>
    value?.$array
      ? new ARRAY_CLASSES[value.$array](buffer, HEADER_BYTES + textLength + value.offset, value.length)
      : value,
  );
  if ("error" in reply) throw new RequestError(reply.error);
  return reply.value;
}

/**
 * @param {ArrayLike<number>} cells
 * @param {number} nCells
 */
export function encodeCells(cells, nCells) {
  const bytes = new Uint8Array(Math.ceil(nCells / 8));
  for (let index = 0; index < cells.length; index++) bytes[cells[index] >> 3] |= 1 << (cells[index] & 7);
  return bytes.toBase64();
}
