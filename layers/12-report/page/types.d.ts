// The data that `render/html.rs` puts into the page. Times are nanoseconds.

/** Allocations, bytes allocated, bytes at the peak, bytes live at exit, temporary blocks. */
type Figures = [number, number, number, number, number];

/** A line of source, a type, or the whole program. */
interface Row {
  name: string;
  function: string | null;
  type: string | null;
  /** Positions in `Data.sites`, most allocations first. */
  sites: number[];
  figures: Figures;
  frees: number;
  outgrown: number;
  remote: number;
  smallest: number;
  largest: number;
  order: string;
  sizes: number[];
  lifetimes: number[];
}

type Point = [
  start: number,
  end: number,
  allocations: number,
  highest: number,
  live: number,
  resident: number,
];

interface Phase {
  start: number;
  end: number;
  allocations: number;
  bytes: number;
  highest: number;
  size: string | null;
  /** Positions in `Data.lines`. */
  leaders: number[];
}

interface Process {
  pid: number;
  command: string[];
  allocations: number;
  peak_bytes: number;
  peak_ns: number;
  peak_resident_bytes: number;
}

type Compared = Record<
  "allocations" | "bytes_allocated" | "bytes_at_peak" | "live_bytes_at_exit",
  number
>;

interface Change {
  place: string;
  before: Compared;
  after: Compared;
}

interface Data {
  run: {
    command: string[];
    duration_ns: number;
    sample_interval: number;
    process_count: number;
    notes: string[];
  };
  processes: Process[];
  total: Row;
  sizeLabels: string[];
  lifetimeLabels: string[];
  timeline: Point[];
  phases: Phase[];
  advice: { kind: string; weight: number; lines: number[]; action: string; evidence: string }[];
  throws: { type: string; count: number; thrown: string; caught: string[] }[];
  baseline: { before: Compared; after: Compared; changes: Change[] } | null;
  frames: [name: string | null, location: string, isRuntime: boolean][];
  /** Positions in `frames`, innermost first. */
  calls: number[][];
  /** A caller comes before the nodes that it calls. -1 is none. */
  nodes: [caller: number, call: number][];
  sites: [node: number, figures: Figures, order: string][];
  lines: Row[];
  types: Row[];
}

interface Column<T> {
  title: string;
  /** What the column is sorted by. Text is aligned to the left. */
  value(row: T): number | string;
  show?(row: T): string | Node;
  /** Draws a bar for the value's share of this. */
  whole?: number;
}
