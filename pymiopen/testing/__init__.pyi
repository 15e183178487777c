from .assertions import assert_close as assert_close, random as random
