from .models.discrete_tree import DiscreteTree as DiscreteTree
from .models.gaussian import Gaussian as Gaussian
from .models.gaussian_tree import GaussianTree as GaussianTree
from .models.joint_table import JointTable as JointTable
from .models.model import information_density as information_density
from .results.result import Result as Result
from .results.table import Table as Table
