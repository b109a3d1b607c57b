r"""The routes that take and return JSON."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from ..engine import MAX_PREDICTED
from ._service import Revision, Service

_MAX_TOP = 1000
Name = Annotated[str, Field(max_length=2000)]
Top = Annotated[int, Query(ge=1, le=_MAX_TOP)]


class _Body(BaseModel):
    model_config = ConfigDict(extra='forbid')


class Sparql(_Body):
    query: str
    predicted: int = Field(
        10,
        ge=0,
        le=MAX_PREDICTED,
        description='How many predicted rows may follow the known ones',
    )
    min_probability: float | None = Field(
        None, description='Instead, count facts of this probability as stated'
    )
    explain: bool = Field(False, description='Add the facts behind each row')


class Question(_Body):
    question: Name
    top: int = Field(10, ge=1, le=_MAX_TOP)


class Facts(_Body):
    facts: list[tuple[Name, Name, Name]] = Field(
        max_length=_MAX_TOP, description='Rows of head, relation and tail'
    )


def answered(revision: Revision, asked: Sparql) -> dict[str, Any]:
    result = revision.sparql(
        asked.query, **asked.model_dump(exclude={'query'})
    ).to_dict()
    keys = ('explanation', 'predicted_facts')
    facts = [
        fact for row in result['rows'] for k in keys for fact in row.get(k, ())
    ]
    return result | {'labels': revision.labels(facts)}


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
        return await reply(lambda own: own.names(text, top))

    @router.get('/entity')
    async def entity(name: Name) -> Response:
        r"""An entity's facts and values, and its likeliest missing facts."""
        return await reply(lambda own: own.entity(name))

    @router.post('/query')
    async def query(asked: Sparql) -> Response:
        r"""Runs SPARQL. Each row has its `values`, its `probability`, whether
        it is `known`, and its `predicted_facts`."""
        return await reply(lambda own: answered(own, asked))

    @router.post('/explain')
    async def explain(asked: Sparql) -> Response:
        r"""Like `/api/query`, and each row has an `explanation` too."""
        asked.explain = True
        return await query(asked)

    @router.post('/ask')
    async def ask(asked: Question) -> Response:
        r"""Answers a question in English, if the run has an answerer."""
        return await reply(lambda own: own.ask(asked.question, asked.top))

    @router.get('/complete')
    async def complete(
        relation: Name | None = None,
        entity: Name | None = None,
        top: Top = 20,
        min_probability: float | None = None,
    ) -> Response:
        r"""The likeliest facts that the graph does not state."""
        return await reply(
            lambda own: own.complete(relation, entity, top, min_probability)
        )

    @router.post('/score')
    async def score(asked: Facts) -> Response:
        r"""The probability of each fact, and its reason."""
        return await reply(lambda own: own.score(asked.facts))

    return router
