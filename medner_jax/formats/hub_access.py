"""Checking that the Hugging Face Hub will serve a file, so that a failure is quick and names its cause."""

import re

from medner_jax.errors import MednerError

HUB_NAME = re.compile(r"(?!.*(--|\.\.))(\w[\w.-]*/)?\w([\w.-]{0,94}\w)?", re.ASCII)


class HubRefusal(MednerError):
    """The Hub was reached, but it refused the request (401, 403 or 404)."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def check_hub_access(
    repository: str, filename: str, *, remedy: str, kind: str = "model", may_be_missing: bool = False
) -> None:
    """Send one request for the file, and raise if the Hub refuses it or cannot be reached.

    A normal download retries for minutes, and then raises the same exception for a refusal and for a timeout.
    """
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    if not HUB_NAME.fullmatch(repository):
        raise MednerError(f"{repository!r} is not a Hub name like owner/name.")
    try:
        get_hf_file_metadata(hf_hub_url(repository, filename, repo_type=kind), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # The HTTP client, and so its exceptions, differ between hub versions.
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if may_be_missing and isinstance(error, EntryNotFoundError):
            return
        if status in (401, 403, 404):
            raise HubRefusal(
                f"The Hub refused {filename} of {repository} ({status}), and no folder here has that name. "
                f"Check the name and HF_TOKEN, set HF_ENDPOINT to another mirror, or {remedy}.",
                status,
            ) from error
        raise MednerError(
            f"The Hub could not be reached for {repository} ({status or type(error).__name__}). "
            f"Set HF_ENDPOINT to a mirror, or {remedy}."
        ) from error
