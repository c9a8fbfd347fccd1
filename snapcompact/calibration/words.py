"""Words for labels and for made-up code."""

from random import Random

# Everyday things that code seldom mentions. None is part of another.
_LABELS = """
acorn almond anvil apricot apron avocado badger bagpipe balloon bamboo banana banjo beetle bicycle
biscuit blanket blossom bonnet bracelet broccoli buffalo butcher cabbage cactus canoe caramel
carpet carrot cashew castle cauldron cherry chestnut chimney cinnamon circus coconut cottage
coyote crayon cricket crocodile cucumber cupboard curtain cushion daffodil dentist dolphin donkey
dungeon eagle eggplant elephant emerald farmer feather flamingo fountain garlic gazelle geyser
giraffe glacier goblet gondola gorilla granite guitar hammock hamster harbour harpoon hedgehog
helmet hyena iceberg igloo jackal jaguar jasmine jellyfish jungle kangaroo kayak kettle kitten
koala ladder lagoon lantern lavender lemon leopard lettuce lizard lobster magpie mammoth mango
marble meadow melon mermaid mitten mosquito muffin mushroom mustard napkin necklace noodle nutmeg
oatmeal octopus orchard ostrich oyster pancake panther papaya parrot parsley peacock peanut pebble
pelican penguin pepper piano pigeon pirate pistachio plumber popcorn potato pretzel pudding
pumpkin pyramid rabbit raccoon radish raisin reindeer rhubarb rooster saddle saffron sailor salmon
sandal sardine sausage scissors scorpion seagull shepherd shovel sparrow spinach squirrel stapler
sunflower sweater teapot thimble tomato tortoise toucan tractor trombone trumpet tulip turnip
umbrella unicorn velvet vinegar violin volcano vulture waffle walnut walrus weasel whistle wizard
yogurt zebra zucchini
"""
_NOUNS = """
account address batch buffer cache channel client config cursor digest entry event export filter
folder frame handler header index invoice job layout ledger limit message metric node offset order
packet page parser payload policy queue range record region report request result route schema
session shard signal socket source stream table target task ticket token update user window worker
"""
_VERBS = """
apply build check clear close create decode drop encode fetch find flush load merge open parse read
refresh render reset resolve retry save scan send sort split sync validate write
"""
LABELS, NOUNS, VERBS = _LABELS.split(), _NOUNS.split(), _VERBS.split()

_CODE = (
    "{a} = self.{verb}_{b}({c}, timeout={n})",
    "if {a} is None or not {a}.{b}:",
    "for {a} in {verb}_{b}s({c}):",
    "return [{a}.{b} for {a} in {c}s]",
    "def {verb}_{a}(self, {b}, {c}=None):",
    'raise ValueError(f"cannot {verb} the {a}: {{{b}}}")',
    "# The {a} may change while we {verb} the {b}.",
    'log.info("{verb} %s", {a}["{b}"])',
    "{a}_count += len({b}.{c}s)",
)


def filled(random: Random, template: str) -> str:
    a, b, c = random.sample(NOUNS, 3)
    verb, n, commit = random.choice(VERBS), random.randrange(2, 300), random.randbytes(4).hex()
    return template.format(a=a, b=b, c=c, verb=verb, n=n, commit=commit)


def code_line(random: Random) -> str:
    return filled(random, random.choice(_CODE))
