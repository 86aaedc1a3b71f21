"""Small synthetic files in every landmark format, and a way to read a text as a file."""

import io
import json
import struct
import warnings

import c3d
import numpy as np
from PIL import Image

from napari_shapemaps import read_landmarks

NAN = float("nan")

MARKUPS = json.dumps(
    {
        "markups": [
            {
                "type": "Fiducial",
                "coordinateSystem": "RAS",
                "coordinateUnits": ["mm", "UCUM", "millimeter"],
                "controlPoints": [
                    {"label": "a", "position": [1, 2, 3]},
                    {"label": "b", "position": "", "positionStatus": "undefined"},
                    {"label": "c", "position": [7, 7, 7], "positionStatus": "preview"},
                ],
            },
            {"type": "ROI", "controlPoints": [{"label": "box", "position": [0, 0, 0]}]},
            {"type": "Curve", "controlPoints": [{"label": "a", "position": [4, 5, 6]}]},
        ]
    },
    indent=1,
)
FCSV = """\
# Markups fiducial file version = 5.2
# CoordinateSystem = RAS
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
1,1,2,3,0,0,0,1,1,1,0,"apex, left",,node\r,2,0
2,9,9,9,0,0,0,1,1,1,0,base,,node\r,0,0
"""
MPS = """\
<?xml version="1.0"?>
<point_set_file><point_set>
<time_series><time_series_id>10</time_series_id>
<Geometry3D><IndexToWorld m_0_0="0" m_0_1="2" m_0_2="0" m_1_0="1" m_1_1="0" m_1_2="0"
 m_2_0="0" m_2_1="0" m_2_2="1"/><Offset x="100" y="0" z="0"/></Geometry3D>
<point><id>4</id><x>1</x><y>2</y><z>3</z></point>
</time_series>
<time_series><time_series_id>2</time_series_id>
<point><id>4</id><x>4</x><y>5</y><z>6</z></point>
<point><id>1</id><x>7</x><y>8</y><z>9</z></point>
</time_series>
<time_series><time_series_id>5</time_series_id></time_series>
</point_set></point_set_file>
"""
TPS = """\
LM=2
10. 20.
-1 -1
CURVES=1
POINTS=1
5 6
IMAGE=C:\\wings\\wing.PNG
ID=007
SCALE=0.5
lm=2 second
1,2E+001 4,0
2 8
CURVES=1
POINTS=1
7 8
SCALE=0,25
"""
MORPHOLOGIKA = """\
[Individuals]
2
[landmarks]
2
[dimensions]
2
[RawPoints]
'#1
1 2
3 4
'#2
5 6
9999 9999
[names]
first one
second
[wireframe]
1 2
"""
NTS = """\
" two specimens
1 2L 4 1 -999 DIM=2
11 12
0.10-0.20 0.30
0.40 1 2 -999 -999
"""
IBUG = "version: 1\nn_points:  2\n{\n1 1\n11.5 21\n}\n"
IDAV = "Version 1.0\n2\nS000 1 2 3\nS001 9999 9999 9999\n"
ASF = "# AAM Shape File\n2\n0 0 0.5 0.5 0 1 1\n0 0 0.25 1.0 1 0 0 0.0 0.0 0.0\n# host\nface.png\n"
TRC = (
    "PathFileType\t4\t(X/Y/Z)\twalk.trc\n"
    "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\n"
    "60\t60\t2\t2\tm \n"
    "Frame#\tTime\tleft toe\t\t\theel\t\t\n"
    "\t\tX1\tY1\tZ1\tX2\tY2\tZ2\n\n"
    "7\t0.0\t\t\t\t4\t5\t6\t\n"
    "8\t0.1\t1\t2\t3\n"
)
DEEPLABCUT = """\
scorer,net,net,net,net,net,net
individuals,rat,rat,rat,single,single,single
bodyparts,nose,nose,nose,corner,corner,corner
coords,x,y,likelihood,x,y,likelihood
0,1,2,0.9,3,4,0.1
1,5,6,0.8,,,
"""
TABLE = "frame,landmark,x,y,label\n1,a,1.5,2,1\n1,b,3,4,2\n2,a,5,6,1\n2,b,7,8.25,2\n"
STEREOMORPH = """\
<shapes type=list>
\t<scaling.units type=vector names=FALSE length=1 as.numeric=FALSE >cm</scaling.units>
\t<scaling type=vector names=FALSE length=1 as.numeric=TRUE >0.5</scaling>
\t<landmarks.pixel type=matrix rownames=TRUE colnames=FALSE nrow=2 ncol=2 as.numeric=TRUE >
\t\tfin 1\t10\t20
\t\teye\tNA\tNA
\t</landmarks.pixel>
\t<landmarks.scaled type=matrix rownames=TRUE colnames=FALSE nrow=2 ncol=2 as.numeric=TRUE >
\t\tfin 1\t5\t-10
\t\teye\tNA\tNA
\t</landmarks.scaled>
\t<curves.scaled type=list>
\t\t<back type=matrix rownames=FALSE colnames=FALSE nrow=3 ncol=2 as.numeric=TRUE >
\t\t\t1\t2
\t\t\t2\t2
\t\t\t9\t2
\t\t</back>
\t</curves.scaled>
</shapes>
"""
MESHLAB = """\
<!DOCTYPE PickedPoints>
<PickedPoints>
 <DocumentData>
  <DataFileName name="skull.ply"/>
 </DocumentData>
 <point name="a" active="1" z="3" y="2" x="1"/>
 <point name="b" active="0" x="7" y="7" z="8"/>
</PickedPoints>
"""
AMIRA = """\
# Avizo 3D ASCII 3.0
define Markers 2
Parameters {
    Units { Coordinates "µm" }
    NumSets 2,
    ContentType "LandmarkSet"
}
Markers { float[3] Coordinates } @1
Markers { float[3] Coordinates2 } @2
# Data section follows
@1
1 2 3
4 5 6

@2
1.5e+00 2 3
4 5 7
"""
VICON = """\
Devices
1000
,,Plate - Force,,
Frame,Sub Frame,Fx,Fy,Fz
,,N,N,N
7,0,1,2,3

Trajectories
100
,,Ann:LASI,,,,,,Ann:left toe,,,,,,Trajectory Count
Frame,Sub Frame,X,Y,Z,X',Y',Z',X,Y,Z,X',Y',Z',Count
,,mm,mm,mm,mm/s,mm/s,mm/s,mm,mm,mm,mm/s,mm/s,mm/s,
7,0,1,2,3,9,9,9,4,5,6,9,9,9,2
8,0,,,,,,,4,5,7.5,9,9,9,1

Model Outputs
100
,,Ann:LHipAngles,,,Ann:RHipAngles,,
Frame,Sub Frame,X,Y,Z,X,Y,Z
,,deg,deg,deg,deg,deg,deg
7,0,1,1,2,2,3,3
"""
SLEAP = """\
track,frame_idx,instance.score,nose.x,nose.y,nose.score,tail.x,tail.y,tail.score
rat,10,0.9,1,2,1.1,3,4,0.8
mouse,10,0.9,101,102,0.7,,,
rat,50,0.9,5,6,0.9,7,8,0.9
"""
MORPHOJ = (
    "Id\tSex\t"
    + "\t".join(f"RawCoord{n}" for n in range(1, 9))
    + ("\n07\tF\t1\t2\t9\t0\t9\t7\t0\t7\n08\tM\t1\t3\t9999\t9999\t9\t8\t0\t6\n")
)
TEXTS = {
    "fish.txt": STEREOMORPH,
    "skull.pp": MESHLAB,
    "skull.landmarkAscii": AMIRA,
    "gait.csv": VICON,
    "mice.csv": SLEAP,
    "morphoj.txt": MORPHOJ,
    "named.txt": "nasion 1 2 3\nleft orbit 4 5 6\nbasion 7 8 9\n",
    "points.mrk.json": MARKUPS,
    "points.fcsv": FCSV,
    "points.mps": MPS,
    "wings.tps": TPS,
    "skulls.txt": MORPHOLOGIKA,
    "wings.nts": NTS,
    "face.pts": IBUG,
    "skull.pts": IDAV,
    "face.asf": ASF,
    "walk.trc": TRC,
    "rat.csv": DEEPLABCUT,
    "long.csv": TABLE,
    "wide.csv": "frame,a_x,a_y,b_x,b_y\n2,5,6,7,8.25\n1,1.5,2,3,4\n",
    "napari.csv": "index,axis-0,axis-1\n0.0,10.0,20.0\n1.0,30.5,40.0\n",
    "slicer.csv": "label,r,a,s,defined\napex,1,2,3,1\nbase,0,0,0,0\n",
    "elastix.txt": "point\n2\n1 2 3\n4 5 6\n",
    "outputpoints.txt": "Point\t0\t; InputPoint = [ 1 2 ]\t; OutputPoint = [ 3.5 4 ]\n",
    "bare.txt": "1 2\n3 4\n",
    "matrix.txt": "1 2 3 4\n5 6 7 8\n9 10 11 12\n",
}


def c3d_bytes(angles=()):
    """Three frames of two markers. The second is unseen in the middle frame."""
    writer, stream = c3d.Writer(point_rate=50, point_units="mm  "), io.BytesIO()
    for frame in range(3):
        points = np.array([[frame, 2, 3, 0, 0], [0, 0, 0, -(frame == 1), 0]], np.float32)
        writer.add_frames([(points, np.empty((0, 0)))])
    writer.set_point_labels(["toe", "hip"])
    for name in angles:
        writer.point_group.add_str("ANGLES", "", name, len(name), 1)
    with warnings.catch_warnings(action="ignore"):  # that there is no analog data
        writer.write(stream)
    return stream.getvalue()


def c3d_by_hand(points, last, parameters=(), analog=0, first=1):
    """Intel floats, from (frame, marker, 4) and further (group, name, type, sizes, bytes)."""
    markers = points.shape[1]
    groups = {"POINT": 1, "ANALOG": 2, "TRIAL": 3}
    entries = [(-number, name, b"") for name, number in groups.items()]
    for group, name, kind, sizes, value in parameters:
        entries.append(
            (groups[group], name, struct.pack("bB", kind, len(sizes)) + bytes(sizes) + value)
        )
    block = b"\1P\1T" + b"".join(
        struct.pack("bb", len(name), number)
        + name.encode()
        + struct.pack("<h", len(body) + 3)
        + body
        + b"\0"
        for number, name, body in entries
    )
    header = struct.pack("<BB5HfHHf", 2, 80, markers, analog, first, last, 0, -1, 3, analog, 59.94)
    data = np.pad(points.reshape(len(points), -1), ((0, 0), (0, analog))).astype("<f4").tobytes()
    return header.ljust(512, b"\0") + block.ljust(512, b"\0") + data + bytes(-len(data) % 512)


def saved(folder, name, content=None):
    content = TEXTS[name] if content is None else content
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def read(folder, name, content=None, **options):
    return read_landmarks(saved(folder, name, content), **options)


def picture(folder, name, width=40, height=30):
    Image.new("L", (width, height)).save(folder / name)
    return folder / name
