from exponents.topics.forests.overestimation import overestimation_rate as overestimation_rate
from exponents.topics.forests.projection import forest_projection as forest_projection
from exponents.topics.forests.risk import forest_risk as forest_risk
from exponents.topics.forests.underestimation import (
    underestimation_exponent as underestimation_exponent,
)
