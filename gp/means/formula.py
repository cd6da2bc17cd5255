"""Prior means that users write as one NumPy expression."""

from typing import Any

from gp.parameters.pointwise import PointwiseFormula


class FormulaMean(PointwiseFormula):
    """A prior mean with parameters of its own, which are fitted with the kernel's.

    Subclass it and write ``formula(self, x, ...)``, which takes ``(n,)`` or ``(n, d)`` points and
    returns ``(n,)``. The remaining arguments are the parameters, as for `FormulaKernel`, and the
    same operations give exact first and second derivatives. A parameter that is given several
    values arrives as an array. In a model they are called ``decay.a``, and so on.

    The formula must treat each point on its own. Dates arrive as days since 1970. A column of
    labels that `columns` asks for arrives as codes 0, 1, …, so ``offset[x.astype(int)]`` is an
    offset for each. The codes follow the sorted labels of the model's data, and then any appended.

    Parameters
    ----------
    *values, **named_values : float or array_like
        The parameters of ``formula``.
    name : str, optional
        The prefix of the parameters' names; by default the class's name.
    columns : int, str or list of these, optional
        The input columns that it sees; by default all that hold numbers.

    Attributes
    ----------
    domains : dict
        A class attribute; see :ref:`domains <domains>`. Parameters that it leaves out are real.
    differences : bool
        A class attribute. If True, ``formula`` gets plain numbers and may call any code, and its
        derivatives are central differences, good to about six digits.

    Examples
    --------
    >>> import numpy as np
    >>> import gp
    >>> class Decay(gp.FormulaMean):
    ...     domains = {"tau": "positive"}
    ...     def formula(self, x, a, tau):
    ...         return a * np.exp(-x / tau)
    >>> gp.GP(gp.RBFKernel(), prior_mean=Decay(a=2, tau=5)).param_names
    ['h', 'w', 'decay.a', 'decay.tau', 's']
    """

    _owner = "mean"

    def formula(self, x: Any, *parameters: Any) -> Any:
        """The mean at ``x``; subclasses define it."""
        raise NotImplementedError(f"{type(self).__name__} does not define formula")
