"""What the certificates of all statements share: their file."""

from typing import Any

from iqc_certify.base.files import CERTIFICATE, PathLike, write_whole
from iqc_certify.base.json_text import laid_out


class Stored:
    def __repr__(self) -> str:
        """It may not have been checked, so this repeats none of its claims."""
        return f"<{type(self).__name__}: iqc_certify.verify checks it, and says what it proves>"

    def as_data(self) -> dict[str, Any]:
        """In the current format."""
        raise NotImplementedError

    def to_json(self) -> str:
        return laid_out(self.as_data()) + "\n"

    def save(self, path: PathLike) -> None:
        write_whole(path, self.to_json(), CERTIFICATE)
