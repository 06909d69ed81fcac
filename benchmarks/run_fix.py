"""Audits a team's model once, and fixes it with some production rows. It uses only the API that every release has.

    python run_fix.py MODEL_FOLDER TRAIN_FILE WORKSPACE PRODUCTION_FILE OUT [TEST_FILE]

It prints what `fix` found, as JSON. Where nothing is proven, OUT gets the model that came closest.
"""

import json
import pickle
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import despur


def main() -> None:
    """Fix the model in a copy of its workspace, so that no run builds on an earlier one."""
    warnings.simplefilter("ignore")
    folder, train, workspace, production, out, *test = map(Path, sys.argv[1:])
    pickled = folder / "model.pkl"
    model = pickle.loads(pickled.read_bytes()) if pickled.exists() else f"hf:{folder}"
    if not workspace.exists():
        despur.audit(train, test=next(iter(test), None), model=model, workspace=workspace)
    with tempfile.TemporaryDirectory() as scratch:
        audit = despur.open(shutil.copytree(workspace, Path(scratch, "workspace")), model=model)
        details = audit.fix(production=production, out=out).details
        if details["path"] is None:
            audit.save(out, details["model"])
    print(json.dumps({name: details[name] for name in ("outcome", "remedy", "summary")}))


if __name__ == "__main__":
    main()
