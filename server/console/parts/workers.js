// The workers that share a topology, and which partitions each has.

import { h } from "../core/dom.js";
import { NONE, bytes, number, plural, rate } from "../core/format.js";
import { card, cell, note, numberCell, table } from "./widgets.js";

/** @param {Api.Status} status @param {number} partitions */
export function workers({ workers: all }, partitions) {
  const taken = new Set(all.flatMap((it) => it.partitions));
  const idle = Array.from({ length: partitions }, (_, at) => at).filter((it) => !taken.has(it));
  const facts = [plural(all.length, "worker"), plural(partitions, "partition")];
  if (idle.length) facts.push(`no worker has partition ${idle.join(", ")}`);
  return card(
    "Workers",
    note(facts.join(" · ")),
    table(
      ["Worker", "Partitions", ">Rate", ">Cores", ">Memory"],
      all.map((it, at) =>
        h(
          "tr",
          { key: `${at} ${it.name}` },
          h("th", { scope: "row" }, it.name),
          cell(it.partitions.map((partition) => `#${partition}`).join(", ") || NONE),
          [rate(it.rate), number(it.cores), bytes(it.memory_bytes)].map((text) => numberCell(text)),
        ),
      ),
    ),
  );
}
