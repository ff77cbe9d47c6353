"""Add GraphFrames' jars from Maven Central to the installed PySpark, for every session to find."""

from importlib.metadata import version
from importlib.resources import files
from urllib.request import urlretrieve

CENTRAL = "https://repo.maven.apache.org/maven2/io/graphframes"
ARTIFACTS = "graphframes-spark4_2.13", "graphframes-graphx-spark4_2.13"

if __name__ == "__main__":
    release = version("graphframes-py")
    for artifact in ARTIFACTS:
        jar = f"{artifact}-{release}.jar"
        urlretrieve(f"{CENTRAL}/{artifact}/{release}/{jar}", str(files("pyspark") / "jars" / jar))
