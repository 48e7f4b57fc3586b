"""A backbone that misbehaves on request, and a reader of W&B's offline files."""

import json
import struct
import textwrap

TROUBLE = textwrap.dedent("""
    import os, signal, time
    from pathlib import Path

    from torch import nn

    import yolofw

    steps_in_this_process = 0


    @yolofw.backbones.register("trouble")
    class Trouble(nn.Module):
        def __init__(self, task, *, act: str = "fine", at_step: int = 4):
            super().__init__()
            self.act, self.at_step, self.steps = act, at_step, 0
            self.fine, self.coarse = nn.Conv2d(3, 8, 16, 16), nn.Conv2d(8, 8, 2, 2)

        def forward(self, images):
            global steps_in_this_process
            if self.training and self.fine.weight.requires_grad and len(images) > 1:
                self.steps += 1
                steps_in_this_process += 1
                assert steps_in_this_process == self.steps, "an earlier job ran in this process"
                if self.steps == self.at_step:
                    self.misbehave()
            fine = self.fine(images)
            return [fine, self.coarse(fine)]

        def misbehave(self):
            gate = Path(os.environ["TROUBLE_GATE"])
            if self.act == "raise":
                raise ValueError("trouble on request")
            if self.act == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.act == "exit":
                raise SystemExit
            if self.act == "hang" and not gate.exists():
                gate.write_text(str(os.getpid()))
                time.sleep(120)
""")


def wandb_records(run_folder):
    """For each offline file under a run, oldest first, its records."""
    return [_records(file) for file in sorted(run_folder.glob("wandb/offline-run-*/*.wandb"))]


def of_kind(records, kind):
    return [getattr(each, kind) for each in records if each.WhichOneof("record_type") == kind]


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def _records(file):
    """LevelDB's log format: blocks of 32 KiB, holding chunks with seven-byte headers."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, records, pending = file.read_bytes(), 7, [], b""
    while place + 7 <= len(content):
        if (left := -place % 32768) and left < 7:
            place += left
            continue
        length, kind = struct.unpack_from("<HB", content, place + 4)
        pending += content[place + 7 : place + 7 + length]
        place += 7 + length
        if kind in (1, 4):  # a whole record, or the last piece of one
            records.append(Record.FromString(pending))
            pending = b""
    return records
