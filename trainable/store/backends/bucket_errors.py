"""What a failed request to a bucket means, and what the user can do about it.

obstore gives most failures one type, so they are told apart by their text. That text is never
passed on: a server that refuses a signature may quote the request, with its token.
"""

import re

from trainable.store.backends.bucket_access import Access

STATUS = re.compile(r"non-2xx status code: (\d{3})")
CODE = re.compile(r"<Code>(\w{1,60})</Code>")
PASSING_STATUSES = (408, 429)
PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "NoSuchUpload")
"""The last comes when the answer to an upload's end is lost, or the server has forgotten it."""
NO_BUCKET_CODES = ("NoSuchBucket", "ContainerNotFound", "InvalidBucketName")
WRONG_REGION_CODES = ("AuthorizationHeaderMalformed", "PermanentRedirect")
EXPIRED_CODES = ("ExpiredToken", "InvalidToken", "TokenRefreshRequired")
NOT_IMPLEMENTED = 501
NO_CONDITIONAL_PUTS = (
    "the server ignores or refuses conditional puts (If-None-Match), so two workers could "
    "overwrite each other's epochs. Use one that has them, such as Amazon S3 or SeaweedFS 4.18, "
    "or a folder."
)


class Failure:
    def __init__(self, error: Exception) -> None:
        self._text = str(error)
        status = STATUS.search(self._text)
        code = CODE.search(self._text)
        self.status = int(status[1]) if status else None
        self.code = code[1] if code else None

    @property
    def is_missing_bucket(self) -> bool:
        return self.code in NO_BUCKET_CODES

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed later."""
        if self.status is None:
            return "HTTP error" in self._text and not self._is_of_certificate
        is_servers = self.status >= 500 and self.status != NOT_IMPLEMENTED
        return is_servers or self.status in PASSING_STATUSES or self.code in PASSING_CODES

    @property
    def _is_of_certificate(self) -> bool:
        return "InvalidCertificate" in self._text

    def explain(self, access: Access, action: str) -> str:
        """The cause and the remedy. action: what was tried, such as "write store.json"."""
        server = access.endpoint or "the server"
        answer = self.code or f"status {self.status}"
        credentials = access.cloud.credentials
        if self.is_missing_bucket:
            return f"{server} has no such bucket. Create it, or correct its name."
        if self.code in WRONG_REGION_CODES or "redirect without LOCATION" in self._text:
            return "the bucket is in another region. Name that in AWS_REGION."
        if self.code in EXPIRED_CODES:
            return f"the credentials have expired ({answer}). Renew {credentials}."
        if self.code == "RequestTimeTooSkewed":
            return f"this machine's clock is far from that of {server}. Set it."
        if self.status in (401, 403):
            return (
                f"{server} refused to {action} ({answer}). Check {credentials}, and that they "
                "may list, read, write and delete there."
            )
        if self.status == NOT_IMPLEMENTED and action.startswith("write"):
            return NO_CONDITIONAL_PUTS
        if self._is_of_certificate:
            return (
                f"the certificate of {server} is not trusted. Name its issuer's in AWS_CA_BUNDLE."
            )
        if self.may_pass:
            state = f"keeps failing ({answer})" if self.status else "does not answer"
            return (
                f"{server} {state}. Nothing stored is lost. Check the network and "
                f"{access.endpoint_variable}, and try again."
            )
        if "Encountered illegal character" in self._text or "empty path segment" in self._text:
            return f"could not {action}, where a key cannot be a file's name. Remove that object."
        cause = f" ({answer})" if self.status else ""
        return f"could not {action}{cause}. Check {access.endpoint_variable} and {credentials}."
