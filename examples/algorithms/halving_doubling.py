#!/usr/bin/env python3
"""Write All-Reduce by recursive halving and doubling as MSCCL XML, for `nvsim run --algo-file`.

In each halving round a rank sends half of the chunks that it is still summing to its partner, and adds the
partner's copy of the other half to its own. The doubling rounds then hand the sums back the same way.
"""
import argparse
import sys
import xml.etree.ElementTree as ET


def add_channel(gpu: ET.Element, rank: int, order: list[int], channel: int) -> None:
    """Adds the thread blocks that handle one channel's chunks: a sender and a receiver for each partner.

    `order` lists the GPUs by their rank in this channel.
    """
    ranks = len(order)

    def add_block(**peer: int) -> ET.Element:
        ends = {end: str(order[peer[end]] if end in peer else -1) for end in ("send", "recv")}
        return ET.SubElement(gpu, "tb", {"id": str(len(gpu)), **ends, "chan": str(channel)})

    def add_step(block: ET.Element, kind: str, owner: int, count: int, after: tuple[str, str]) -> tuple[str, str]:
        """The step moves the aligned run of `count` chunks that holds the chunk of `owner`."""
        offset = str(channel * ranks + owner // count * count)
        step = ET.SubElement(block, "step", s=str(len(block)), type=kind, srcbuf="i", srcoff=offset, dstbuf="i",
                             dstoff=offset, cnt=str(count), depid=after[0], deps=after[1], hasdep="1")
        return block.attrib["id"], step.attrib["s"]

    distances = [ranks >> shift for shift in range(1, ranks.bit_length())]
    rounds = [(distance, add_block(send=rank ^ distance), add_block(recv=rank ^ distance)) for distance in distances]
    received = ("-1", "-1")
    for distance, sender, receiver in rounds:
        add_step(sender, "s", rank ^ distance, distance, received)
        received = add_step(receiver, "rrc", rank, distance, received)
    for distance, sender, receiver in reversed(rounds):
        add_step(sender, "s", rank, distance, received)
        received = add_step(receiver, "r", rank ^ distance, distance, received)


def rotated(ranks: int, bits: int) -> list[int]:
    """Each of the ranks with its bits rotated left, which renames the dimensions of a hypercube."""
    return [sum(divmod(rank << bits % max(ranks.bit_length() - 1, 1), ranks)) for rank in range(ranks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gpus", type=int, help="a power of two")
    parser.add_argument("--channels", type=int, default=1, help="copies of the algorithm, each on a share of the data")
    parser.add_argument("--proto", choices=["LL", "LL128", "Simple"], default="Simple")
    parser.add_argument("--rotate", action="store_true",
                        help="start each channel in another dimension, so that all links of a hypercube work at once")
    args = parser.parse_args()
    if args.gpus < 1 or args.gpus & (args.gpus - 1) or args.channels < 1:
        parser.error("gpus must be a power of two, and --channels at least 1")

    chunks = str(args.gpus * args.channels)
    algo = ET.Element("algo", name="halving_doubling", coll="allreduce", proto=args.proto, ngpus=str(args.gpus),
                      nchannels=str(args.channels), nchunksperloop=chunks, inplace="1", outofplace="0")
    for rank in range(args.gpus):
        gpu = ET.SubElement(algo, "gpu", id=str(rank), i_chunks=chunks, o_chunks="0", s_chunks="0")
        for channel in range(args.channels):
            order = rotated(args.gpus, channel if args.rotate else 0)
            add_channel(gpu, order.index(rank), order, channel)
    ET.indent(algo)
    sys.stdout.write(ET.tostring(algo, encoding="unicode") + "\n")


if __name__ == "__main__":
    main()
