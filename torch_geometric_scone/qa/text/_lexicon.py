r"""The English words that the parser and the retrievers know. None is specific
to one graph."""

from typing import NamedTuple


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _table(rows: dict[str, str]) -> dict[str, str]:
    r"""Maps each phrase of a row, between slashes, to the row's key."""
    return {p: key for key, row in rows.items() for p in row.split('/')}


# Stored retrievers were trained with exactly these words.
FUNCTION_WORDS = _words(
    'a about all also an and any are as at be been both by can could did do '
    'does each find for from give had has have he her him his how i in into '
    'is it its know like list many me much my name no not of on one or other '
    'please s same share she show some tell than that the their them there '
    'these they this those to was we were what when where which who whom '
    'whose why will with would you your'
)
# These function words may mean a relation, or change a question's meaning.
_MEANINGFUL = _words(
    'know like many much name no not or same share than one why'
)
GRAMMAR_WORDS = (FUNCTION_WORDS - _MEANINGFUL) | _words(
    'm d ll re ve am being having isn aren wasn weren don doesn didn hasn '
    'haven hadn couldn our ours us if but so then either every another such '
    'may might should must shall just up out off over under through '
    'across along among amongst within inside onto upon via between '
    'during while here very too well whether whats per'
)
# Light words can be left out of a question, unless a label has them.
LIGHT_WORDS = _words(
    'locate situate lie sit stand exist belong base use get go come take make '
    'put see look need want like know wonder ask say name call title label '
    'mark list provide identify display return retrieve fetch state specify '
    'enumerate indicate determine mention curious interested involve link '
    'connect associate relate tie contain include hold own possess serve '
    'offer cover comprise feature appear occur happen fall place find spread '
    'consider classify categorize record register conduct carry handle deal '
    'work keep help able possible available option distinct unique various '
    'particular specific certain individual total overall altogether entire '
    'whole exactly currently current still ever actually really directly '
    'direct right main primary official world earth globe graph data database '
    'dataset catalogue catalog file others member thing one something '
    'anything everything item entity kind sort type detail information info '
    'value term figure part number amount count many much same share common '
    'together match equal correspond thank thanks hi hello ok okay kindly '
    'somewhere anywhere respectively mean time order rank even though '
    'although however yet instead else straight send plan move depend try '
    'think guess suppose remind check become remain stay let quick quickly '
    'simply likely usually typically anyway again exact precise complete full '
    'several both top trip inclusive live meet show present bring receive'
)
# These words can be left out even where a label has them.
ALWAYS_LIGHT = _words(
    'name number type know call place make use involve relate contain include '
    'occur locate base belong link connect associate'
)
DETERMINERS = _words('the a an which what whose s many most of each every')
WH_WORDS = _words('what whats which who whom whose where when how')
COMMANDS = _words('list name show give find tell count identify provide get')
AUXILIARIES = _words(
    'is are was were am do does did has have had can could will would isn '
    'aren don doesn'
)
REQUEST = (
    r'(?:can|could|would|will|do) you (?:please )?'
    r'(?!\w+ (?:from|to|with|in)\b)'
    r'|(?:can|could|may) i (?:please )?(?:have|see|know|get (?:a list|the|all'
    r'|every\w*))\b'
)
# A connector is the class of the grammar words between two content words.
CONNECTORS = _table(
    {
        'and': 'and/but/also/both',
        'that': 'that/which/who/whom/whose/where/when',
        'have': 'has/have/had/having/hasn/haven',
        'be': 'is/are/was/were/isn/aren/be/been/being',
        'do': 'do/does/did/don/doesn/didn/can/could/will/would',
        'with': 'with',
        'of': 'of',
        'by': 'by/per',
        'to': 'to/into/from/for',
        'in': 'in/on/at/within/inside/through/across',
        'as': 'as',
        's': 's',
    }
)
PARTICLES = _words('to from by with at')
BEFORE_NAMES = _words('in of on at near from to with than')
BEARINGS = _words('north south east west')
DIRECTIONS = _table(
    {
        'from': 'from/out/leave/depart/originate',
        'to': 'to/into/toward/towards/arrive',
    }
)
OPERATORS = _table(
    {
        'not': 'not/t/no/never/without/neither/non/except/excluding/exclude/'
        'outside/lack/lacks/lacking/cannot/other than/apart from/aside from/'
        'besides/none/zero/but/out of',
        'or': 'or/nor',
        'count': (
            'how many/how often/number of/numbers '
            'of/number/count/counted/tally/amount of/per'
        ),
        'sum': 'total/combined/sum/altogether/together/cumulative',
        'mean': 'average/mean/avg',
        'details': 'information/info/details/everything/data/about',
    }
)
# These phrases ask for sorted rows.
SORTING = (
    r'\b(?:(?P<verb>(?:sort|rank|arrange)(?:ed|d|ing)?'
    r'|order(?:ed|ing)?(?= of\b|(?: \w+){0,4} (?:by|according|based)\b))'
    r'|(?P<way>(?:in )?(?:the |an? )?(?:reversed? )?(?:(?:a|de)scend|(?:in|de)'
    r'creas|alphabet|lexicogra|chronolog)\w*(?: order)?|asc|desc)'
    r'|(?P<ends>(?:from )?(?:the )?(?:\w+est|high|low|old|young|large|small|'
    r'most|least)(?: \w+)? (?:to (?:the )?(?:\w+est|high|low|old|young|large|'
    r'small|most|least)|first)))\b'
)
ASCENDING = 'asc', 'increas', 'alphabet', 'lexicogra', 'chronolog'
DESCENDING = 'desc', 'decreas', 'revers'
DISTINCT = _words('distinct different unique')
# Such a word may stand for several attributes, as for a first and last name.
COMPOSITES = _words('name address')
TIMES = {'once': 1, 'single': 1, 'twice': 2}
# A label such as "room count" also goes by its other words.
COUNTING = _words('count number total')
IDENTIFIERS = _words('id name')
CODES = _words('id code zip postcode phone fax')
INEXPRESSIBLE = _words('only formerly percentage percent ratio median')
BIRTH = _words('birth born dob birthday')
EACH = _words('each per every')
PERIODS = 'month', 'year'
# These words suggest a test for a part of a text.
TEXT_CUES = _table(
    {
        'contains': 'contain/include/substring/letter/word/string/mention/'
        'phrase/character/like',
        'startswith': 'start/begin/prefix',
        'endswith': 'end/suffix',
    }
)
# A name after these words is an exception. After other negations, the link to
# the name is negated.
EXCEPTIONS = _words(
    'except excluding exclude other apart aside besides but non'
)
UNIVERSALS = _words('all every')
NEGATING_PREFIXES = 'dis', 'un', 'non', 'in'
# These words occur in operators, but often also outside them.
ALSO_PLAIN = _words('of other from at but out')
# A pronoun is read as the noun that it stands for.
PRONOUNS = _table(
    {
        'person': 'who/whom/someone/somebody/anyone/anybody/everyone/'
        'everybody',
        'place': 'where',
        'date': 'when',
        'amount': 'much',
    }
)
# A word of one group finds a relation or a class that is named by another.
SYNONYMS = tuple(
    tuple(row.split('/'))
    for row in (
        'population/people/inhabitant/resident/citizen/populous/populate',
        'area/land/surface/territory/size',
        'elevation/height/altitude',
        'price/cost/charge/fee/amount',
        'mass/weight/weigh',
        'duration/length/last',
        'person/people/individual/human',
        'employee/staff/colleague/worker/coworker/people/person',
        'manager/boss/supervisor/superior/advisor/adviser/advise/mentor',
        'parent/mother/father',
        'child/kid/son/daughter/offspring',
        'influence/inspire',
        'title/role/job/position/occupation',
        'fund/sponsor/finance',
        'previous/former/formerly/ex',
        'depend/rely/dependency',
        'found/establish/open/form/inception/create',
        'worth/value',
        'manager/coach',
        'recipe/dish/meal',
        'song/track',
        'club/team/side/squad',
        'stadium/ground/arena/venue',
        'salary/wage/income/earn/pay',
        'course/class/module',
        'company/firm/business/organisation/organization',
        'manufacturer/manufacture/maker/produce/make',
        'prize/award/medal',
        'disease/illness/condition',
        'drug/medicine/medication',
        'book/novel',
        'customer/client/buyer',
        'head/lead/leader/chief',
        'start/begin/join/hire',
        'publish/release/issue',
        'expertise/expert/specialist/skill/specialize',
        'supplier/vendor/supply/source/buy/sell/deliver',
        'product/item/article/good',
        'border/neighbour/neighbor/adjacent/adjoin/next/surround/frontier/'
        'touch',
        'route/flight/fly/connection/nonstop/destination/reach/service/travel/go',
        'country/nation',
        'city/town/locality',
        'place/location/site/spot',
        'address/residence/home/house/live/reside',
        'area/region/district',
        'postcode/postal code/zip code/zip/post code',
        'currency/money/pay',
        'language/speak',
        'film/movie',
        'director/direct',
        'writer/author/write/screenwriter/screenplay/script',
        'actor/star/act/cast',
        'genre/type/kind/category/sort/nature',
        'flow/run/pass/cross/traverse',
        'tag/topic/subject/keyword/about/describe',
        'surname/last name/family name',
        'name/first name/given name/call',
        'phone/telephone/phone number',
        'email/mail/email address',
        'vehicle/car/automobile',
        'make/brand/manufacturer',
        'crime/offence/offense/incident/case',
        'outcome/result/status',
        'family/relative/relate/kin',
        'friend/know/acquaintance/acquaint',
        'spouse/marry/wife/husband',
        'owner/own',
        'employer/work',
        'id/code/identifier/number',
        'date/year/day/time/month',
    )
)
# Converses name the two sides of one relation. A word for either side matches
# a label for the other.
CONVERSES = tuple(
    (_words(first), _words(second))
    for first, second in (
        ('parent mother father', 'child children kid son daughter'),
        ('manager manage boss supervisor supervise', 'report subordinate'),
        ('own owner parent', 'subsidiary'),
        ('successor sequel follow', 'predecessor prequel precede'),
        ('prerequisite', 'require depend'),
    )
)
# Labels shorten these words.
ABBREVIATIONS = {'no': 'number', 'nr': 'number', 'num': 'number'}
# A relation with such a word holds both ways, however it was written down.
MUTUAL_WORDS = _words(
    'know friend family relative sibling spouse marry neighbour neighbor '
    'border adjacent compatible similar resemble relate partner colleague'
)
# With these words, the entities that a question names are not answers to it.
SHARING = _words('same share co together')
OTHERS = _words('other another else also same share co together')
MEMBERSHIPS = ('type', 'is a', 'instance of', 'class', 'kind', 'category')
# The encoder chooses among these nouns to name entities that have no class.
_KINDS = (
    'person/people actor/actors author/authors player/players film/films '
    'movie/movies book/books song/songs album/albums game/games genre/genres '
    'topic/topics city/cities country/countries continent/continents '
    'state/states river/rivers mountain/mountains place/places planet/planets '
    'moon/moons company/companies team/teams club/clubs award/awards '
    'university/universities language/languages currency/currencies '
    'year/years date/dates number/numbers job/jobs animal/animals '
    'disease/diseases drug/drugs gene/genes product/products event/events '
    'airport/airports timezone/timezones publisher/publishers brand/brands '
    'symptom/symptoms course/courses department/departments school/schools'
)
KINDS = tuple(tuple(pair.split('/')) for pair in _KINDS.split())
# What has such a relation or attribute is a person, whatever its name is like.
PERSONAL = _words('spouse gender nationality')
PEOPLE = _words('person actor author player')
# This maps the endings of adjectives such as "Italian" to those of names.
NAME_ENDINGS = {
    'an': ('a', 'o', '', 'any'),
    'ian': ('', 'a', 'e', 'y'),
    'ese': ('', 'a'),
    'ish': ('en', 'ey', 'and'),
}

# Each row lists aliases of one name that no ending rule would find.
ALIASES = (
    'united states/usa/america/american/united states of america',
    'united kingdom/uk/britain/great britain/british',
    'netherlands/the netherlands/dutch/holland',
    'female/f/woman/women/girl',
    'male/m/man/men/boy',
    'denmark/danish',
    'switzerland/swiss',
)
# An adjective that ends so may stand for a name that starts like it.
ADJECTIVE_ENDINGS = ('an', 'ish', 'sh', 'ese', 'ch', 'ic', 'i', 'k')


class Unit(NamedTuple):
    name: str
    measures: str


# Units, by spelling, may stand beside a number or in an attribute's label.
UNITS = {
    spelling: Unit(unit.split()[0], measures)
    for measures, units in {
        'length height elevation width depth distance': 'mm millimetre '
        'millimeter/cm centimetre centimeter/m metre meter/km kilometre '
        'kilometer/mile/ft foot feet/inch',
        'area': 'square sq/km2/hectare/acre',
        'weight mass': 'mg milligram/g gram/kg kilogram kilo/tonne ton/lb',
        'duration': 'second sec/minute min/hour',
        'price cost amount': 'euro eur/dollar usd/gbp',
        'latitude longitude temperature': 'degree',
    }.items()
    for unit in units.split('/')
    for spelling in unit.split()
}
CURRENCY_SIGNS = {'$': 'usd', '€': 'eur', '£': 'gbp'}
MEASURE_WORDS = _words(
    'square sq km km2 kilometres kilometers miles metres meters feet terms '
    'size total number live living'
)


class Adjective(NamedTuple):
    plain: str
    comparative: str
    superlative: str


class Scale(NamedTuple):
    r"""Adjectives for its two ends, and words in the names of the attributes
    that they mean. Of several such attributes, the first is meant."""

    low: list[Adjective]
    high: list[Adjective]
    attributes: list[str]

    def superlatives(self, is_high: int) -> list[str]:
        return [a.superlative for a in (self.low, self.high)[is_high]]


def _adjective(forms: str) -> Adjective:
    first, *rest = forms.split()
    if first not in ('most', 'least') or len(rest) > 1:
        return Adjective(first, *rest)
    degree = 'more' if first == 'most' else 'less'
    plain = rest[0] if first == 'most' else ''
    return Adjective(plain, f'{degree} {rest[0]}', forms)


def _scale(low: str, high: str, attributes: str) -> Scale:
    ends = ([_adjective(a) for a in end.split('/')] for end in (low, high))
    return Scale(next(ends), next(ends), attributes.split())


_SMALL, _LARGE = 'small smaller smallest', 'large larger largest'
_BIG, _SHORT = 'big bigger biggest', 'short shorter shortest'
_LOW, _HIGH = 'low lower lowest', 'high higher highest'
_OLD, _YOUNG = 'old older oldest', 'young younger youngest'
SCALES = (
    _scale(
        f'{_SMALL}/tiny tinier tiniest',
        f'{_LARGE}/{_BIG}',
        'size area radius diameter volume capacity population length',
    ),
    _scale(
        'least populous/least populated',
        'most populous/most populated',
        'population inhabitants',
    ),
    _scale(_SHORT, 'long longer longest', 'length duration runtime distance'),
    _scale(
        f'{_LOW}/{_SHORT}',
        f'tall taller tallest/{_HIGH}',
        'height elevation altitude',
    ),
    _scale('light lighter lightest', 'heavy heavier heaviest', 'mass weight'),
    _scale(
        'cheap cheaper cheapest/least expensive',
        'most expensive/pricey pricier priciest',
        'price cost budget amount',
    ),
    _scale(
        'sparse sparser sparsest/least dense',
        'dense denser densest/most crowded',
        'density',
    ),
    _scale('slow slower slowest', 'fast faster fastest', 'speed velocity'),
    _scale(_YOUNG, _OLD, 'age'),
    _scale('shallow shallower shallowest', 'deep deeper deepest', 'depth'),
    _scale('narrow narrower narrowest', 'wide wider widest', 'width'),
    _scale(
        'cold colder coldest',
        'hot hotter hottest/warm warmer warmest',
        'temperature',
    ),
    _scale(
        'near nearer nearest/close closer closest',
        'far farther farthest/far further furthest',
        'distance',
    ),
    _scale(
        'poor poorer poorest',
        'rich richer richest',
        'gdp wealth income revenue salary',
    ),
    _scale('bad worse worst', 'good better best', 'rating score'),
    _scale(
        'south southward southernmost',
        'north northward northernmost',
        'latitude',
    ),
    _scale(
        'west westward westernmost', 'east eastward easternmost', 'longitude'
    ),
)
ANY_AMOUNT = _scale(
    f'{_LOW}/{_SMALL}/little less least/few fewer fewest/low lower minimum/'
    f'low lower min',
    f'{_HIGH}/{_LARGE}/great greater greatest/{_BIG}/much more most/'
    f'high higher maximum/high higher max',
    '',
)
ANY_DATE = _scale(
    f'early earlier earliest/{_OLD}/early earlier first/early earlier initial',
    f'late later latest/new newer newest/most recent/{_YOUNG}/late later last/'
    f'most recently',
    '',
)
# These words grade the adjective after them, and "less" reverses it.
DEGREES = {'more': 1, 'further': 1, 'farther': 1, 'less': -1}
TOP_DEGREES = {'most': 1, 'furthest': 1, 'farthest': 1, 'least': -1}
COUNT_GRADES = _words('more most less least fewer fewest')
TIME_BOUNDS = _words('before after since until prior')
DATE_WORDS = _words('year date')
# Bounds precede a number. Comparatives with "than" come from the scales.
BOUNDS = _table(
    {
        '>': (
            'over/above/greater/exceeding/exceeds/exceed/after/beyond/in '
            'excess of'
        ),
        '<': 'under/below/less/before/prior to',
        '>=': 'at least/since/a minimum of/on or after/in or after',
        '<=': 'at most/up to/until/a maximum of/on or before/in or before',
    }
)
DATE_BOUNDS = {'by': '<=', 'through': '<='}
BOUNDS_AFTER = _table(
    {
        '>=': 'or more/or above/or higher/or over/or later/or greater/plus',
        '<=': 'or less/or fewer/or below/or lower/or under/or earlier',
    }
)
# Generated questions word upper and lower bounds like this. N is the number.
BOUNDED_COUNTS = (
    ('less than N', 'fewer than N', 'under N', 'at most N', 'between N'),
    ('more than N', 'more than N', 'over N', 'at least N', 'between N'),
)
BOUNDED_AMOUNTS = (
    ('below N', 'under N', 'less than N', 'smaller than N'),
    ('above N', 'over N', 'of more than N', 'greater than N', 'between N'),
)
BOUNDED_DATES = (
    ('before N', 'earlier than N'),
    ('after N', 'since N', 'between N'),
)
EVERYWHERE = ('', '', 'in the world', 'of all', 'overall', 'on earth')
TRUTHS = {'true': True, 'yes': True, 'false': False, 'no': False}
TRUTHS |= {'y': True, 'n': False}
OPPOSITES = {'>': '<=', '<': '>=', '>=': '<', '<=': '>'}
MIRROR = str.maketrans('<>', '><')
# A level is a name for one value of an attribute.
LEVELS = {'sea level': ('elevation', 0), 'equator': ('latitude', 0)}

# These words only locate numbers in a text. A library computes their values.
ONES = (
    'one two three four five six seven eight nine ten eleven twelve thirteen '
    'fourteen fifteen sixteen seventeen eighteen nineteen'
)
TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'
RANKS = (
    'first second third fourth fifth sixth seventh eighth ninth tenth '
    'eleventh twelfth'
)
MULTIPLES = {
    word: size
    for size, words in {
        1e2: 'hundred',
        1e3: 'thousand k',
        1e6: 'million mln m',
        1e9: 'billion bn b',
        1e12: 'trillion',
    }.items()
    for word in words.split()
}
