from exponents.topics.forests.necessary_samples import forest_error_floor as forest_error_floor
from exponents.topics.forests.necessary_samples import (
    forest_necessary_samples as forest_necessary_samples,
)
from exponents.topics.forests.risk import forest_risk_order as forest_risk_order
from exponents.topics.forests.sufficient_samples import (
    forest_sufficient_samples as forest_sufficient_samples,
)
