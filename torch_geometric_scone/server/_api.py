r"""The routes that take and return JSON."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from ..engine import MAX_PREDICTED
from ._revision import Revision
from ._service import Service
from ._types import Name

_MAX_TOP = 1000
Top = Annotated[int, Query(ge=1, le=_MAX_TOP)]


class _Body(BaseModel):
    model_config = ConfigDict(extra='forbid')


class Sparql(_Body):
    query: str
    predicted: int | None = Field(
        None,
        ge=0,
        le=MAX_PREDICTED,
        description='How many predicted rows may follow the known ones. By '
        'default, up to ten with a probability of at least 0.01',
    )
    min_probability: float | None = Field(
        None, description='Instead, count facts of this probability as stated'
    )
    explain: bool = Field(False, description='Add the facts behind each row')


class Question(_Body):
    question: Name
    top: int | None = Field(None, ge=1, description='The most rows')
    reading: int | None = Field(
        None, ge=1, description='The number of the reading to run'
    )


class Facts(_Body):
    facts: list[tuple[Name, Name, Name]] = Field(
        max_length=_MAX_TOP, description='Rows of head, relation and tail'
    )


def api_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix='/api')

    async def reply(job: Any) -> Response:
        return await service(lambda revision: JSONResponse(job(revision)))

    @router.get('/schema')
    async def schema() -> Response:
        r"""The commonest classes, relations and attributes, with queries."""
        return await reply(Revision.schema)

    @router.get('/names')
    async def names(text: Name, top: Top = 10) -> Response:
        r"""The entities whose names or labels are nearest to a text."""
        return await reply(lambda run: run.names(text, top))

    @router.get('/entity')
    async def entity(name: Name) -> Response:
        r"""An entity's facts and values, and its likeliest missing facts."""
        return await reply(lambda run: run.entity(name))

    @router.get('/neighbours')
    async def neighbours(
        name: Name,
        relation: Name,
        incoming: bool = False,
        skip: Annotated[int, Query(ge=0)] = 0,
        top: Top = _MAX_TOP,
    ) -> Response:
        r"""Continues one of the lists of `/api/entity`."""
        return await reply(
            lambda run: run.neighbours(name, relation, incoming, skip, top)
        )

    @router.post('/query')
    async def query(asked: Sparql) -> Response:
        r"""Runs SPARQL. Each of the `rows` has the selected variables, its
        `probability`, whether it is `known`, and its `predicted_facts`."""
        options = asked.model_dump(exclude={'query'})
        return await reply(
            lambda run: run.table(run.sparql(asked.query, **options))
        )

    @router.post('/explain')
    async def explain(asked: Sparql) -> Response:
        r"""Like `/api/query`, and each row has an `explanation` too."""
        asked.explain = True
        return await query(asked)

    @router.post('/ask')
    async def ask(asked: Question) -> Response:
        r"""Answers a question in English, if the run has an answerer."""
        return await reply(
            lambda run: run.ask(asked.question, asked.top, asked.reading)
        )

    @router.get('/examples')
    async def examples() -> Response:
        r"""A few questions in English that the run answers."""
        return await reply(Revision.examples)

    @router.get('/complete')
    async def complete(
        relation: Name | None = None,
        entity: Name | None = None,
        top: Top = 20,
        min_probability: float | None = None,
    ) -> Response:
        r"""The likeliest facts that the graph does not state."""
        return await reply(
            lambda run: run.complete(relation, entity, top, min_probability)
        )

    @router.post('/score')
    async def score(asked: Facts) -> Response:
        r"""The probability of each fact, and its reason."""
        return await reply(lambda run: run.score(asked.facts))

    @router.post('/status')
    async def status(asked: Facts) -> Response:
        r"""Whether each fact is `stated`, `rejected` or `unstated`."""
        return await reply(lambda run: run.statuses(asked.facts))

    @router.get('/audit')
    async def audit(relation: Name | None = None, top: Top = 20) -> Response:
        r"""The stated facts that are most likely wrong. The status is 202
        while the audit is being made."""
        found = await service(lambda run: run.audit(relation, top))
        if found is None:
            waiting = {'detail': 'The audit is being made'}
            return JSONResponse(waiting, 202, {'Retry-After': '2'})
        return JSONResponse(found)

    return router
