/* Profiles of every kind, without recording any. They are written as pprof, which keeps kinds and labels. */

export const CPU = { attributes: { kind: "cpu" }, types: [["samples", "count"]] };
export const WAITS = { attributes: { kind: "off-cpu" }, types: [["microseconds", "microseconds"]] };
export const HEAP = {
    attributes: { kind: "heap", estimate: "a sample of the blocks" },
    types: [
        ["inuse_space", "bytes"],
        ["inuse_objects", "count"],
        ["alloc_space", "bytes"],
    ],
};

/** How every wait ends. */
export const SLEEP = ["schedule_[k]", "__schedule_[k]"];

const TEMPLATE = `std::basic_string<char, std::char_traits<char>, std::allocator<char> >, `.repeat(16);
export const LONG_NAME = `std::_Hashtable<${TEMPLATE}int>::_M_find_before_node(unsigned long)`;

function varint(value) {
    return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

const number = (field, value) => [...varint(field * 8), ...varint(value)];
const bytes = (field, content) => [...varint(field * 8 + 2), ...varint(content.length), ...content];

/** The position of `item` in `list`, which gains it if need be. */
const intern = (list, item) => (list.includes(item) ? list.indexOf(item) : list.push(item) - 1);

/** Each sample has a `stack` of folded names from the root, `values`, and perhaps `labels`. */
export function pprof({ attributes, types }, samples) {
    const [strings, names] = [[""], []];
    const text = (field, string) => number(field, intern(strings, string));
    const pair = (field, [key, value]) => bytes(field, [...text(1, key), ...text(2, value)]);
    const sample = ({ stack, values, labels = {} }) => [
        ...bytes(
            1,
            [...stack].reverse().flatMap((name) => varint(intern(names, name) + 1)),
        ),
        ...bytes(2, values.flatMap(varint)),
        ...Object.entries(labels).flatMap((label) => pair(3, label)),
    ];
    const frame = (name, i) => {
        const [id, kind] = [number(1, i + 1), number(1000, Number(name.endsWith("_[k]")))];
        return [
            ...bytes(4, [...id, ...bytes(4, id)]),
            ...bytes(5, [...id, ...text(2, plain(name)), ...kind]),
        ];
    };
    return Buffer.from([
        ...types.flatMap((type) => pair(1, type)),
        ...samples.flatMap((each) => bytes(2, sample(each))),
        ...names.flatMap(frame),
        ...Object.entries(attributes).flatMap(([key, value]) => text(13, `smolder.${key}=${value}`)),
        ...text(14, types[0][0]),
        ...strings.flatMap((string) => bytes(6, Buffer.from(string))),
    ]);
}

export function plain(name) {
    return name.replace(/_\[k\]$/, "");
}

/** A thread of `web` that spent `microseconds` in `calls`, from `main`. */
export function wait(reason, microseconds, calls, more = {}) {
    const stack = ["main", ...calls.split(";"), ...SLEEP];
    return { stack, values: [microseconds], labels: { comm: "web", reason, ...more } };
}

/** Returns a function that gives whole numbers below its argument, the same ones for the same seed. */
export function seeded(seed) {
    let state = Math.imul(seed, 0x9e3779b1);
    return (bound) => {
        state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
        return Math.floor((state / 2 ** 32) * bound);
    };
}

const FUNCTIONS = ["serve", "parse", "Parse", "Compress", "Table::operator[]", "foo(int)", "née", LONG_NAME];
const BLOCKING_CALLS = [
    ["lock", "pthread_mutex_lock", "futex_wait_[k]"],
    ["socket", "read", "sk_wait_data_[k]"],
    ["pipe", "read", "pipe_read_[k]"],
    ["poll", "epoll_wait", "ep_poll_[k]"],
];

/** Stacks that recurse and share callees, with amounts so unlike that some are too narrow to draw. */
export function randomSamples(kind, random) {
    const pick = (list) => list[random(list.length)];
    return Array.from({ length: 40 + random(40) }, () => {
        const stack = ["main", ...Array.from({ length: random(4) }, () => pick(FUNCTIONS))];
        const labels = { comm: pick(["web", "db", "cron"]) };
        const amount = 1 + random(10 ** (1 + random(6)));
        const caller = stack.findLast((name) => !name.startsWith("std::"));
        if (kind === HEAP) return { stack, labels, values: [amount, 1 + random(9), 2 * amount] };
        if (kind === CPU) return { stack: [...stack, ...pick([[], SLEEP])], labels, values: [amount] };
        const [reason, ...calls] = pick(BLOCKING_CALLS);
        return {
            stack: [...stack, ...calls, ...SLEEP],
            labels: { ...labels, reason },
            values: [amount],
            caller,
        };
    });
}
