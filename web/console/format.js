// Numbers, times and programs' output, as people read them.

export const NOTHING = "–";

export function size(bytes) {
  if (bytes == null) return NOTHING;
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const percent = (share) => (share == null ? NOTHING : `${Math.round(share * 100)}%`);

export const time = (moment) =>
  moment ? new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }) : NOTHING;

export const nameOf = (thing) => thing.name ?? thing.id;

/** Without a terminal's colours and cursor movements. */
export const plain = (output) =>
  output.replace(/\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\n)/g, "").replaceAll("\r", "\n");
