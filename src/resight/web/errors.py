"""Turning every error into the same kind of answer: JSON that names the field at fault, and says what is wrong."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from resight.runtime.errors import InputError, ResightError

HEADERS_BY_STATUS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": 'Basic realm="resight"'},  # makes a browser ask for the key
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}
#: Our own words for Pydantic's commonest errors, by its names for them.
PLAIN_PROBLEMS = {"missing": "is missing", "extra_forbidden": "is not a field of this route"}


class Problem(BaseModel):
    """The body of every refusal."""

    detail: str = Field(description="The field, and what is wrong with it")
    field: str = Field(description="A form field, as in `a` or `candidates[2]`; or `request`, for the whole")


class Refused(InputError):
    """A request cannot be served. `problem` continues a sentence that starts with `field`, as in "b: is missing"."""

    def __init__(self, field: str, problem: str, status: int = 422) -> None:
        super().__init__(field, problem, status)  # all three, so that it can be pickled back from a worker
        self.field = field
        self.problem = problem
        self.status = status

    def response(self) -> JSONResponse:
        """Return the answer for the client, whose body is a `Problem`."""
        body = {"detail": f"{self.field}: {self.problem}", "field": self.field}
        return JSONResponse(body, self.status, HEADERS_BY_STATUS.get(self.status))


def explain_errors(app: FastAPI) -> None:
    """Make the app answer with a `Problem` for resight's errors, those of FastAPI and Starlette, and any bug."""
    app.exception_handler(ResightError)(_on_resight_error)
    app.exception_handler(HTTPException)(_on_http_error)
    app.exception_handler(RequestValidationError)(_on_invalid_request)
    app.exception_handler(Exception)(_on_bug)


async def _on_bug(request: Request, error: Exception) -> JSONResponse:
    """Say nothing of the cause. Starlette raises the error again afterwards, so the server logs its traceback."""
    return Refused("request", "met an unexpected error. The server's log has the details", 500).response()


async def _on_resight_error(request: Request, error: ResightError) -> JSONResponse:
    """Pass the message on whole, which a reviewer needs. The service's `Dispatcher` withholds those on its files."""
    if isinstance(error, Refused):
        return error.response()
    status = 422 if isinstance(error, InputError) else 503
    return Refused("request", str(error), status).response()


async def _on_http_error(request: Request, error: HTTPException) -> JSONResponse:
    response = Refused("request", error.detail, error.status_code).response()
    response.headers.update(error.headers or {})
    return response


async def _on_invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
    """Report the first fault that Pydantic found."""
    fault = error.errors()[0]
    location = fault["loc"][1:]  # the first part only says whether it is in the body, the query or the path
    field = next((part for part in location if isinstance(part, str)), "request")
    if "UploadFile" in fault["msg"]:
        problem = "must be an uploaded file, as in curl's -F a=@photo.jpg, and not text"
    else:
        problem = PLAIN_PROBLEMS.get(fault["type"], fault["msg"])
    return Refused(field, problem).response()
