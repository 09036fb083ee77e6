"""What a worker can offer on this host, and the host's own lock on each device."""

import socket
from collections.abc import Collection
from pathlib import Path
from typing import cast, get_args

from generator import contract, workflow
from webapp.fleet.models import Offer, Worker

# Unlike a host name, it is the same in all of a host's containers and differs between cloned machines.
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def offers(worker: Worker, executors: Collection[str]) -> list[Offer]:
    """Each worker has one emulator of its own, since one run's jobs already use every core."""
    host, emulator = BOOT_ID.read_text().strip(), f"{worker.pk}/emulator"
    found = [Offer(device=emulator, executor="emulator", target=target) for target in get_args(contract.Target)]
    for each in workflow.find_devices():
        device = f"{host}/{each.executor}/{each.index}"
        found.append(Offer(device=device, executor=each.executor, target=each.target, index=each.index, soc=each.soc))
    for offer in found:
        offer.worker = worker
    return [offer for offer in found if offer.executor in executors]


def described(offer: Offer) -> contract.Device | None:
    if offer.index is None:
        return None
    executor, target = cast(contract.Executor, offer.executor), cast(contract.Target, offer.target)
    return contract.Device(executor, target, offer.index, offer.soc)


def lock(offer: Offer) -> socket.socket | None:
    """None if another process has it: a frozen worker whose lease ran out, or one that has another database.

    An abstract socket's name needs no file that every user can write, and the kernel frees it with its process.
    """
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0opwright/{offer.device}")
    except OSError:
        holder.close()
        return None
    return holder
