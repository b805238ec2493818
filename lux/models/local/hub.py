"""Downloads from the Hugging Face hub."""

from __future__ import annotations

import os
from pathlib import Path

from lux.core.errors import InputError


def download(repository: str, revision: str, file: str) -> Path | None:
    """The file, in a folder named after its commit; or None if the model has no such file."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, errors, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True  # In case the library was imported earlier.
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError:
        advice = "Accept its terms on the Hugging Face hub, and set HF_TOKEN."
        raise InputError(f"The model `{repository}` is gated. {advice}") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"The model `{repository}` has no revision `{revision}`. Check the name.") from None
    except Exception as error:  # The hub lets through the errors of its HTTP client and of the disk.
        cause = error.__cause__ or error
        statuses = {getattr(getattr(each, "response", None), "status_code", None) for each in (error, cause)}
        if 404 in statuses:  # A mirror may not say what it is that is missing.
            return None
        raise (
            unknown_model(repository) if statuses & {401, 403} else _unreachable(repository, cause)
        ) from None


def unknown_model(name: str) -> InputError:
    return InputError(
        f"`{name}` is neither a folder beside the campaign nor a model with a config.json that the Hugging "
        "Face hub will serve. Check the name; for a private model, set HF_TOKEN."
    )


def _unreachable(repository: str, cause: BaseException) -> InputError:
    # The text of a network error can hold a signed address or a proxy's password.
    reason = getattr(cause, "strerror", None) or type(cause).__name__
    return InputError(
        f"Cannot download `{repository}` from the Hugging Face hub ({reason}). Its first use needs the "
        "network and room on the disk. Check both, or set `name` to a folder that holds the model."
    )
