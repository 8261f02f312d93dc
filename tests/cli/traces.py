"""Writes small traces in the formats that `nvsim replay` reads, for tests and benchmarks."""
import json

COMPUTE, SEND, RECEIVE, COLLECTIVE = 4, 5, 6, 7
ALL_REDUCE, REDUCE, ALL_GATHER, GATHER, SCATTER, BROADCAST, ALLTOALL, REDUCE_SCATTER = range(8)


def varint(number):
    data = bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    return bytes(data + bytes([number]))


def field(number, value):
    """A protobuf field: a varint, or text or bytes after their length."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def attribute(name, value):
    return field(1, name) + field({bool: 27, int: 9, str: 29}[type(value)], value)


def node(number, kind, after=(), us=0, name=None, control=(), **attributes):
    """A Chakra node. Like protobuf, it leaves out what is zero."""
    fields = [(1, number), (2, name or f"node{number}"), (3, kind), (4, b"".join(map(varint, control))),
              (5, b"".join(map(varint, after))), (7, us)] + [(10, attribute(*item)) for item in attributes.items()]
    return b"".join(field(*item) for item in fields if item[1])


def chakra(nodes, header=field(1, "0.0.4")):
    return b"".join(varint(len(message)) + message for message in ([header] if header else []) + list(nodes))


def span(category, name, start_us, duration_us, thread=1, **args):
    return {"ph": "X", "cat": category, "name": name, "pid": 0 if category == "kernel" else 100, "tid": thread,
            "ts": start_us, "dur": duration_us, "args": args}


def kernel(start_us, duration_us, stream=7, launch_us=0, name="gemm", **args):
    """A kernel and its launch."""
    correlation = round(1000 * start_us) * 100 + stream
    return [span("cuda_runtime", "cudaLaunchKernel", launch_us, 1, correlation=correlation),
            span("kernel", name, start_us, duration_us, stream, correlation=correlation, **args)]


def collective(start_us, duration_us, kind, size_bytes, ranks, stream=20, launch_us=0, **more):
    """An NCCL kernel, as PyTorch 2.3 and later describe it."""
    args = {"Collective name": kind, "In msg nelems": size_bytes // 4, "dtype": "Float", "Group size": len(ranks),
            "Process Group Name": "-".join(map(str, ranks)), "Process Group Ranks": json.dumps(list(ranks))}
    args.update({key.replace("_", " "): value for key, value in more.items()})
    return kernel(start_us, duration_us, stream, launch_us, "ncclDevKernel_Generic", **args)


def profile(rank, rank_count, events):
    return {"schemaVersion": 1, "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": rank_count},
            "traceEvents": events}
