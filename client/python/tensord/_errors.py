"""What a call raises."""


class Error(Exception):
    """A call that was refused or failed. `code` is gRPC's name for it, such as "NOT_FOUND"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
