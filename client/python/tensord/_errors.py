"""What a call raises."""


class Error(Exception):
    """A call that was refused or failed. `code` is gRPC's name for it, such as "NOT_FOUND".

    `is_final` says that the daemon itself failed the call, which is then not worth repeating.
    """

    def __init__(self, code: str, message: str, *, is_final: bool = False) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.is_final = is_final

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
