"""Refusing a request: always with JSON that names the field."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from resight.runtime.errors import InputError, ResightError

HEADERS = {401: {"WWW-Authenticate": 'Basic realm="resight"'}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    detail: str = Field(description="The field, and what is wrong with it")
    field: str = Field(description="A form field, as in `a` or `candidates[2]`; or `request`, for the whole")


class Refused(InputError):
    def __init__(self, field: str, problem: str, status: int = 422) -> None:
        super().__init__(field, problem, status)

    def response(self) -> JSONResponse:
        field, problem, status = self.args
        return JSONResponse({"detail": f"{field}: {problem}", "field": field}, status, HEADERS.get(status))


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(ResightError)
    async def ours(request: Request, error: ResightError) -> JSONResponse:
        status = 422 if isinstance(error, InputError) else 503
        return (error if isinstance(error, Refused) else Refused("request", str(error), status)).response()

    @app.exception_handler(HTTPException)
    async def starlettes(request: Request, error: HTTPException) -> JSONResponse:
        response = Refused("request", error.detail, error.status_code).response()
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def pydantics(request: Request, error: RequestValidationError) -> JSONResponse:
        fault = error.errors()[0]
        field = next((part for part in fault["loc"][1:] if isinstance(part, str)), "request")
        plain = {"missing": "is missing", "extra_forbidden": "is not a field of this route"}
        if "UploadFile" in fault["msg"]:
            return Refused(field, "must be an uploaded file, as in curl's -F a=@photo.jpg, and not text").response()
        return Refused(field, plain.get(fault["type"], fault["msg"])).response()
