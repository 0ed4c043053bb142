"""Symbols and abbreviations, with the usual ways to say each."""


def _table(text: str) -> dict[str, list[str]]:
    entries = (entry.strip().split(" ", 1) for entry in text.split(";"))
    return {written: said.split("|") for written, said in entries}


SYMBOLS = _table(
    """& and; % percent; + plus|and; = equals|is; @ at; ° degrees|degree; × times|by;
    ÷ divided by; ± plus or minus; # number|hashtag|hash; § section; © copyright; ¢ cents|cent;
    $ dollars|dollar; £ pounds|pound; € euros|euro; ¥ yen; ₹ rupees|rupee; ² squared; ³ cubed;
    π pi"""
)
# What a sign may be between two numbers. The empty wording passes over it.
CONNECTORS = _table(
    """- to|minus||take away|through; – to|minus||through; − minus; x times|by|x; * times;
    < is less than|less than; > is greater than|greater than; : to|; / over|divided by|slash|"""
)
ABBREVIATIONS = _table(
    """mr mister; mrs missus; ms miz; dr doctor|drive; st saint|street; mt mount; jr junior;
    sr senior; prof professor; vs versus|v s; etc et cetera; e.g for example|e g; i.e that is|i e;
    ave avenue; rd road; blvd boulevard; dept department; approx approximately; capt captain;
    sgt sergeant; lt lieutenant; ltd limited; ok okay"""
)
# Units after a number, in the singular.
UNITS = _table(
    """km kilometer|k m; m meter|million|m; cm centimeter; mm millimeter; kg kilogram|kilo;
    g gram|g; mg milligram; ml milliliter; l liter; lb pound; lbs pound; oz ounce; ft foot;
    mi mile; hr hour; hrs hour; min minute; mins minute; sec second; tsp teaspoon; tbsp tablespoon;
    kb kilobyte; mb megabyte; gb gigabyte; p penny|p"""
)
IRREGULAR_PLURALS = {"foot": "feet", "penny": "pence", "million": "million"}
# Those that have no plural.
FIXED_UNITS = _table(
    """mph miles per hour|miles an hour|m p h; km/h kilometers per hour|kilometers an hour;
    °c degrees celsius|degrees centigrade|degrees c|degrees;
    °f degrees fahrenheit|degrees f|degrees; am a m; pm p m; a.m a m; p.m p m; k thousand|k"""
)
SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
