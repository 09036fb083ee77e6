// A zip made in the browser. An upload keeps no paths and holds few files, so a folder travels as one of these.

const GZIP_HEADER = 10, GZIP_TRAILER = 8, UTF8_NAMES = 0x800, DEFLATE = 8, VERSION = 20;

// Little-endian fields, each given as [bytes, value].
function record(...fields) {
  return Uint8Array.from(fields.flatMap(([size, value]) => Array.from({ length: size }, (_, byte) => value >>> (8 * byte))));
}

// A gzip stream is the Deflate data that a zip needs, followed by the CRC that it needs too.
async function deflated(file) {
  const gzip = await new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
  const crc = new DataView(gzip).getUint32(gzip.byteLength - GZIP_TRAILER, true);
  return { crc, data: new Uint8Array(gzip.slice(GZIP_HEADER, -GZIP_TRAILER)) };
}

// `entries` are [path, File] pairs. `onPacked(count, bytes)` may throw to give up.
export async function zip(entries, onPacked) {
  const members = [], directory = [];
  let offset = 0;
  for (const [count, [path, file]] of entries.entries()) {
    const name = new TextEncoder().encode(path), { crc, data } = await deflated(file);
    const shared = [[2, VERSION], [2, UTF8_NAMES], [2, DEFLATE], [4, 0], [4, crc], [4, data.length], [4, file.size], [2, name.length], [2, 0]];
    const header = record([4, 0x04034b50], ...shared);
    members.push(header, name, data);
    directory.push(record([4, 0x02014b50], [2, VERSION], ...shared, [2, 0], [2, 0], [2, 0], [4, 0], [4, offset]), name);
    offset += header.length + name.length + data.length;
    onPacked(count + 1, offset);
  }
  const size = directory.reduce((sum, part) => sum + part.length, 0);
  const end = record([4, 0x06054b50], [4, 0], [2, entries.length], [2, entries.length], [4, size], [4, offset], [2, 0]);
  return new Blob([...members, ...directory, end]);
}
