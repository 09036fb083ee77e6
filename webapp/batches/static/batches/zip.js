// Packs a chosen folder into a zip, since an upload keeps no paths and holds few files.

const UTF8_NAMES = 0x800, DEFLATE = 8, VERSION = 20, FIRST_DATE = 0x21;

// Little-endian fields, each given as [bytes, value].
function fields(...list) {
  return Uint8Array.from(list.flatMap(([bytes, value]) => Array.from({ length: bytes }, (_, n) => value >>> (8 * n))));
}

// A gzip stream is ten bytes, the deflated data, and then the checksum and the size that a zip needs too.
async function deflated(file) {
  const gzip = await new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
  return { data: gzip.slice(10, -8), checksum: new DataView(gzip).getUint32(gzip.byteLength - 8, true) };
}

export async function zipped(files, name) {
  const entries = [], directory = [];
  let offset = 0;
  for (const file of files) {
    const path = new TextEncoder().encode(file.webkitRelativePath);
    const { data, checksum } = await deflated(file);
    const shared = fields(
      [2, VERSION], [2, UTF8_NAMES], [2, DEFLATE], [2, 0], [2, FIRST_DATE],
      [4, checksum], [4, data.byteLength], [4, file.size], [2, path.length], [2, 0],
    );
    const entry = new Blob([fields([4, 0x04034b50]), shared, path, data]);
    directory.push(fields([4, 0x02014b50], [2, VERSION]), shared, new Uint8Array(10), fields([4, offset]), path);
    entries.push(entry);
    offset += entry.size;
  }
  const index = new Blob(directory);
  const end = fields([4, 0x06054b50], [4, 0], [2, files.length], [2, files.length], [4, index.size], [4, offset], [2, 0]);
  return new File([...entries, index, end], name);
}
