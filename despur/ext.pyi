from ext import *
